package throttle

import (
	"context"
	"errors"
	"time"

	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/internal/queue"
)

// A delay describes what holds a request. Unlike a queue.Hold it can be read without the lock.
type delay struct {
	host, key  string
	reason     limit.Reason // 0 if nothing holds it
	now, until limit.Time
	storeDown  bool
	refusal    error // why the request cannot wait, if it cannot
}

// noDeadline is before limit.Never, so that even a patient caller leaves a pause with no end.
const noDeadline = limit.Never - 1

// errNotNow is Allow's refusal, which nobody reads.
var errNotNow = errors.New("throttle: not now")

func (d *delay) describe(now limit.Time, hold queue.Hold) {
	d.key, d.reason, d.now, d.until = keyOf(hold.Line).name, hold.Reason, now, hold.Until
	d.storeDown = storeRefuses(hold.Until, hold.Reason)
	switch {
	case d.storeDown:
		d.reason, d.until = limit.Syncing, now+storeRetry
	case hold.Until == limit.Never && hold.Reason == limit.Paused: // it is beyond MaxPause
		q := hold.Line.Gate().(*quota)
		d.until = max(q.state.Held(now), q.refusing)
	case hold.Until == limit.Never:
		d.until = now
	}
}

// tooLate refuses a request that cannot go in time, for the bound that it has met.
func (d *delay) tooLate(t *ticket, r *request) {
	d.refusal = ErrTooLong
	now := t.host.budget.now()
	// The two deadlines were read off the clock at different moments.
	deadline := r.deadline(now)
	if deadline <= t.Deadline+time.Millisecond && deadline <= max(d.until, now+time.Millisecond) {
		d.refusal = context.DeadlineExceeded
	}
}

// deadline returns the context's deadline.
func (r *request) deadline(now limit.Time) limit.Time {
	if at, ok := r.ctx.Deadline(); ok {
		return now + max(-now/2, min(time.Until(at), limit.Longest))
	}
	return noDeadline
}

func (d *delay) event() Event {
	return Event{Host: d.host, Key: d.key, Reason: reasons[d.reason], Wait: d.until - d.now}
}

// refuse tells observers of d's refusal, if it has one, and returns the caller's error.
func (b *Budget) refuse(r *request, d *delay) error {
	if d.refusal == nil || d.reason == 0 {
		return d.refusal
	}
	if d.storeDown {
		d.refusal = ErrStoreDown
	}
	err, e := d.refusal, d.event()
	if !r.instant {
		err = &WaitError{Key: d.key, RetryAt: b.wallTime(d.until), Err: d.refusal}
		e.Err = err
	}
	b.observers.Load().refuse.tell(r.ctx, e)
	return err
}
