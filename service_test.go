package throttle_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
)

// serviceFor has calls arrive at random, each with a deadline, and returns how long the answered
// ones took, in order, and how many failed.
func (w *world) serviceFor(length time.Duration, perSecond float64, deadline time.Duration) (took []time.Duration, failed int) {
	random := rand.New(rand.NewPCG(5, 6))
	var mu sync.Mutex
	var calls sync.WaitGroup
	for end := w.now() + length; w.now() < end; time.Sleep(time.Duration(random.ExpFloat64() / perSecond * 1e9)) {
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(w.t.Context(), deadline)
			defer cancel()
			start := w.now()
			o := w.get(ctx, apiURL)
			mu.Lock()
			defer mu.Unlock()
			if o.status == http.StatusOK && o.at-start <= deadline {
				took = append(took, o.at-start)
			} else {
				failed++
			}
		})
	}
	calls.Wait()
	slices.Sort(took)
	return took, failed
}

// The queue is as long as the deadline, so the call at its head has the least time for a reply.
func TestOverloadedServiceAnswersAllThatTheLimitAllows(t *testing.T) {
	eachInBubble(t, map[string]func() (throttle.Config, answer){
		"configured": func() (throttle.Config, answer) { return withLimits(perSecond(10)...), always(200) },
		"reported":   func() (throttle.Config, answer) { return withRules(), windowOf(10, time.Second, triple()) },
		"hidden":     func() (throttle.Config, answer) { return withRules(), bucketOf(10, 10, always(429)) },
	}, func(t *testing.T, setUp func() (throttle.Config, answer)) {
		config, provider := setUp()
		w := newWorld(t, config)
		w.answer, w.latency = provider, 300*ms
		answered, _ := w.serviceFor(3*time.Minute, 15, 5*time.Second)
		wantBetween(t, "calls answered in time", len(answered), 1710, 1860)
	})
}

func TestServiceRecoversSoonAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worldOf(t, until(time.Minute, always(200), until(2*time.Minute, always(503), always(200))))
		w.latency = 80 * ms
		w.serviceFor(2*time.Minute+10*time.Second, 10, 5*time.Second)
		_, failed := w.serviceFor(2*time.Minute, 10, 5*time.Second)
		wantEqual(t, "calls that failed from ten seconds after it", failed, 0)
	})
}

func silentWindow(size int) answer {
	return windowOf(size, time.Second, func(int, int, int) []string { return nil })
}

func TestServiceUnderAHiddenLimitHardlyWaits(t *testing.T) {
	type service struct {
		provider  func() answer
		perSecond float64
	}
	bucket := func() answer { return bucketOf(10, 10, always(429)) }
	eachInBubble(t, map[string]service{
		"half of a bucket": {bucket, 5},
		"most of a bucket": {bucket, 7},
		"half of a window": {func() answer { return silentWindow(10) }, 5},
	}, func(t *testing.T, s service) {
		w := worldOf(t, s.provider())
		w.latency = 80 * ms
		took, failed := w.serviceFor(30*time.Minute, s.perSecond, time.Hour)
		wantEqual(t, "failed calls", failed, 0)
		wantBetween(t, "the 99th percentile", took[len(took)*99/100], 80*ms, 500*ms)
	})
}

// All that was accepted in the quiet time is no measure of the limit's burst.
func TestQuietServiceGetsTheWholeLimitInARush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worldOf(t, silentWindow(30))
		w.latency = 80 * ms
		w.serviceFor(6*time.Minute, 6, time.Hour)
		start := w.now()
		answered, _ := w.serviceFor(4*time.Minute, 39, time.Hour)
		wantBetween(t, "calls a second", float64(len(answered))/(w.now()-start).Seconds(), 28.8, 30.2)
	})
}

// tokenWindow is a provider that reports a window of tokens, of which each request takes the same.
func tokenWindow(size, used, each int, per time.Duration) answer {
	end := time.Now().Add(per)
	return func(int, *http.Request) (*http.Response, error) {
		if !time.Now().Before(end) {
			end, used = time.Now().Add(per), 0
		}
		status := http.StatusTooManyRequests
		if used+each <= size {
			status, used = http.StatusOK, used+each
		}
		return respond(status, fmt.Sprint("X-RateLimit-Limit-Tokens: ", size),
			fmt.Sprint("X-RateLimit-Remaining-Tokens: ", size-used), fmt.Sprint("X-RateLimit-Reset-Tokens: ", time.Until(end)))
	}
}

func TestTokensThatOthersHaveUsedAreNotThePriceOfACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worldOf(t, tokenWindow(1_000_000, 300_000, 200, 24*time.Hour))
		w.latency = time.Second
		_, failed := w.serviceFor(time.Hour, 0.05, 30*time.Second)
		wantEqual(t, "failed calls", failed, 0)
	})
}

// The count never falls again, so nothing else can show that its one fall was not our doing.
func TestPriceRecoversWhereTokensAreBackBeforeEachCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worldOf(t, func(n int, _ *http.Request) (*http.Response, error) {
			left := 99_000
			if n == 2 { // another program has just spent much
				left = 40_000
			}
			return respond(200, "X-RateLimit-Limit-Tokens: 100000", fmt.Sprint("X-RateLimit-Remaining-Tokens: ", left))
		})
		w.latency = time.Second
		call := func(int) { wantStatus(t, w.get(t.Context(), apiURL), 200) }
		job(1, 100, call)
		start := w.now()
		job(10, 10, call)
		wantEqual(t, "the time of ten calls at once", w.now()-start, w.latency)
	})
}

func TestCostsInFlightCountAgainstTheFirstReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worldOf(t, tokenWindow(10_000, 0, 1000, time.Minute))
		w.latency = time.Second
		call := func(int) { wantStatus(t, w.get(throttle.WithCost(t.Context(), 1000), apiURL), 200) }
		var early sync.WaitGroup
		early.Go(func() { job(8, 8, call) })
		time.Sleep(w.latency + 10*ms) // only the first has been answered
		job(8, 8, call)
		early.Wait()
		wantEqual(t, "requests", w.sent(), 16)
	})
}
