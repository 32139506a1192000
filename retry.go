package throttle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/throttle/throttle/internal/adapt"
	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/internal/peek"
)

// Retry says which requests a [Transport] sends again.
//
// A throttle, such as a 429, is retried whatever the method, since the provider did nothing. A fault
// (500, 502, 503, 504 or a lost connection) is retried only if that cannot apply the request twice:
// the method is idempotent, it has an Idempotency-Key, it never left, or the provider says so.
// Faults also draw on an allowance for each host, so that retries add little to an outage.
//
// A request with a body is retried only if it has GetBody. One call sleeps between its attempts
// for at most Config.MaxPause in all.
type Retry struct {
	// Throttles is the most retries after throttles. Zero means 30, which outlasts a closed window
	// of several minutes, and a negative number means none.
	Throttles int

	// Faults is the most retries after faults. Zero means 3, and a negative number means none.
	// With zero, a 503 from a host that was just accepting requests counts against Throttles, since
	// that is how nginx and others throttle.
	Faults int

	// Policy, if set, decides what counts as a fault. It cannot make an unsafe request repeatable
	// or keep a throttle from being retried, and the caller never sees its error.
	Policy retryablehttp.CheckRetry

	// Backoff, if set, gives the sleep before a retry. It cannot shorten a pause that the provider
	// stated. Its bounds are 0.1 seconds and a minute. The default grows between them, with jitter.
	Backoff retryablehttp.Backoff
}

const (
	defaultThrottles = 30
	defaultFaults    = 3
	minBackoff       = 100 * time.Millisecond
	maxBackoff       = time.Minute

	// Bounds on what is read of a response that will be retried.
	keepBytes    = 256 << 10
	keepPatience = time.Second
)

// tries is the history of one call.
type tries struct {
	throttles, faults int
	slept             time.Duration
	unpaid            bool // the allowance did not cover the next attempt, which counts on the 503 being a throttle

	// The last attempt's result, for the caller to have if no other attempt is made.
	resp *http.Response
	err  error
}

// fallBack returns what the caller gets when a retry turns out to be impossible.
func (t *tries) fallBack(cause error) (*http.Response, error) {
	switch {
	case errors.Is(cause, context.Canceled):
		return nil, cause
	case t.resp != nil:
		return t.resp, nil
	}
	return nil, cmp.Or(t.err, cause)
}

// plan decides whether to retry, and after how long.
func (c *call) plan(resp *http.Response, err error, v *verdict, l *lesson) (wait time.Duration, again bool) {
	fault := v.repeat == unapplied || v.repeat == ifFault && c.isFault(resp, err) && (idempotent(c.http) || neverLeft(err))
	if !fault && v.repeat != throttled || !replayable(c.http) || c.ctx.Err() != nil {
		return 0, false
	}

	reason, count, most := "throttle", &c.tries.throttles, cmp.Or(c.Retry.Throttles, defaultThrottles)
	shed := v.kind == adapt.Shed && l.sheds && c.Retry.Faults == 0 && most > 0
	if fault && !shed {
		reason, count, most = "fault", &c.tries.faults, cmp.Or(c.Retry.Faults, defaultFaults)
	}
	if *count >= most {
		return 0, false
	}
	wait, again = c.fit(c.backoff(*count, resp), max(v.pause, l.held))
	if !again {
		return 0, false
	}
	c.tries.unpaid = fault && !c.spendAllowance()
	if c.tries.unpaid && !shed {
		return 0, false
	}

	*count++
	e := Event{Host: l.host, Key: l.key, Reason: reason, Wait: wait, Attempt: c.retries + 1}
	if resp != nil {
		e.Status = resp.StatusCode
	}
	c.budget.observers.Load().retry.tell(c.ctx, e)
	return wait, true
}

func (c *call) backoff(attempt int, resp *http.Response) time.Duration {
	if c.Retry.Backoff != nil {
		return min(c.Retry.Backoff(minBackoff, maxBackoff, attempt, resp), limit.Longest)
	}
	wait := retryablehttp.DefaultBackoff(minBackoff, min(max(2*time.Second, c.tries.slept/4), maxBackoff), attempt, nil)
	return wait + rand.N(wait/2)
}

// fit returns the sleep before a retry, and whether the call has that long.
func (c *call) fit(backoff, stated time.Duration) (time.Duration, bool) {
	now := c.budget.now()
	room := min(c.budget.maxWait(&c.request), c.budget.config.MaxPause-c.tries.slept, c.deadline(now)-now-1)
	if wait := max(backoff, stated); wait > room {
		return 0, false
	}
	if stated > 0 { // a little later, so that a request that has not been rejected asks first
		stated += time.Millisecond + rand.N(min(stated/100, minBackoff)+1)
	}
	return min(max(backoff, stated), room), true
}

// backOff frees the response's connection and sleeps.
func (c *call) backOff(resp *http.Response, err error, wait time.Duration) error {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	c.tries.resp, c.tries.err = nil, err
	if resp != nil {
		c.tries.resp = keep(c.ctx, resp)
	}
	c.tries.slept += wait
	// The first retry keeps its place in line. Later ones give it up, or the same call would be
	// the one to probe a closed provider until it ran out of tries.
	if c.retries++; c.retries > 1 {
		c.arrival = 0
	}
	select {
	case <-timer.C:
		return nil
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
}

// keep closes a response's body, and returns the response with a copy of it, or nil if that is too
// long or too slow.
func keep(ctx context.Context, resp *http.Response) *http.Response {
	if resp.Body == nil {
		return resp
	}
	body, whole := peek.Body(ctx, resp, keepBytes, keepPatience)
	_ = resp.Body.Close()
	if !whole {
		return nil
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp
}
