package throttle

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/internal/queue"
)

// noDeadline is before limit.Never, so that even a patient caller leaves a pause with no end.
const noDeadline = limit.Never - 1

// errNotNow is Allow's refusal, which nobody reads.
var errNotNow = errors.New("throttle: not now")

// A delay describes what holds a request. Unlike a queue.Hold it can be read without the lock.
type delay struct {
	host, key string
	reason    limit.Reason
	now       limit.Time
	until     limit.Time
	refusal   error // why the request cannot wait, if it cannot
	storeDown bool
}

// acquire returns once the request may go. It returns no ticket for a request that sees no reply.
func (b *Budget) acquire(r *request) (*ticket, error) {
	b.init()
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	t := tickets.Get().(*ticket)
	t.Cost, t.Priority, t.Blind, t.Deadline = r.cost, uint8(High-r.priority), r.blind(), 0

	var d delay
	var waited time.Duration
	var err error
	if t.enter(b, r, &d) {
		waited, err = t.await(b, r, &d)
	} else if d.refusal != nil {
		err = b.refuse(r, &d)
	}
	if t.host == nil {
		tickets.Put(t)
		t = nil
	}
	if admit := b.observers.Load().admit; err == nil && admit != nil {
		t.guard(func() { admit.tell(r.ctx, Event{Host: d.host, Key: d.host, Wait: waited}) })
	}
	return t, err
}

// guard runs a user's code while t, which may be nil, is admitted, and releases t if it panics.
func (t *ticket) guard(f func()) {
	returned := false
	defer func() {
		if !returned && t != nil {
			t.release()
		}
	}()
	f()
	returned = true
}

// enter admits the request, refuses it, or queues it and reports true.
func (t *ticket) enter(b *Budget, r *request, d *delay) (queued bool) {
	for {
		now, rules := t.claim(b, r)
		h := t.host
		*d = delay{host: h.name()}
		if r.keyed && r.ctx.Err() != nil { // a By function may take a while
			d.refusal = r.ctx.Err()
			t.drop()
			return false
		}
		t.Arrival = cmp.Or(r.arrival, now)
		if t.Deadline == 0 {
			t.Deadline = now + min(b.maxWait(r), noDeadline-now)
		}
		hold := t.Try(now)
		if hold.Line != nil {
			queued = t.join(now, r, hold, d)
		}
		if queued && b.rules.Load() != rules && t.Leave(now) { // Update may have missed this host
			t.drop()
			queued = false
			continue
		}
		if r.served && !queued {
			r.limits = t.stats(now)
		}
		if !queued && (t.Blind || d.refusal != nil) {
			t.drop()
		} else {
			h.unlock()
		}
		return queued
	}
}

// maxWait returns how long the request may wait, its context aside.
func (b *Budget) maxWait(r *request) time.Duration {
	if r.now {
		return 0
	}
	return max(0, cmp.Or(r.maxWait, b.config.MaxWait, limit.Never))
}

// join queues a request that is held, unless it cannot wait.
func (t *ticket) join(now limit.Time, r *request, hold queue.Hold, d *delay) (queued bool) {
	h := t.host
	asking := h.budget.config.Store != nil && t.awaitsStore(now, r)
	if r.now && !asking {
		d.describe(now, hold)
		d.refusal = errNotNow
		return false
	}
	t.Deadline = min(t.Deadline, r.deadline(now))
	if forecast := t.Forecast(now); forecast.Line != nil {
		d.describe(now, forecast)
		if forecast.Reason.Certain() && forecast.Until > t.Deadline {
			d.refusal = t.lateness(now, r)
			return false
		}
	}
	switch {
	case t.Deadline <= now && !asking:
		d.refusal = t.lateness(now, r)
		return false
	case t.crowded():
		d.refusal = ErrQueueFull
		return false
	}

	if account, _, _, _ := t.quotas(); account == nil && r.blind() { // a pause may begin while it waits
		t.hold(now, &h.common.key)
	}
	if r.arrival == 0 {
		r.arrival = h.budget.arrival(now)
		t.Arrival = r.arrival
	}
	if !h.listed {
		h.listed = true
		h.budget.busy.Store(h, nil)
	}
	h.queue.Join(now, &t.Waiter, hold.Line)
	return true
}

func (t *ticket) crowded() bool {
	for _, claim := range t.Claims {
		if c, ok := claim.Line.Gate().(*counter); ok && c.full() {
			return true
		}
	}
	return t.host.queue.Len() >= t.host.budget.config.MaxQueue
}

// deadline returns the context's deadline.
func (r *request) deadline(now limit.Time) limit.Time {
	if at, ok := r.ctx.Deadline(); ok {
		return now + max(-now/2, min(time.Until(at), limit.Longest))
	}
	return noDeadline
}

// lateness tells which bound a request that cannot go in time has met.
func (t *ticket) lateness(now limit.Time, r *request) error {
	if deadline := r.deadline(now); deadline != noDeadline && deadline <= t.Deadline+time.Millisecond {
		return context.DeadlineExceeded
	}
	return ErrTooLong
}

func (d *delay) describe(now limit.Time, hold queue.Hold) {
	d.key, d.reason, d.now, d.until = keyOf(hold.Line).name, hold.Reason, now, hold.Until
	if d.storeDown = storeRefuses(hold.Until, hold.Reason); d.storeDown {
		d.reason, d.until = limit.Syncing, now+storeRetry
		return
	}
	if hold.Until != limit.Never {
		return
	}
	if d.until = now; hold.Reason == limit.Paused {
		d.until = hold.Line.Gate().(*quota).state.Held(now)
	}
}

func (d *delay) event() Event {
	return Event{Host: d.host, Key: d.key, Reason: reasons[d.reason], Wait: d.until - d.now}
}

func (b *Budget) refuse(r *request, d *delay) error {
	if d.storeDown {
		d.refusal = ErrStoreDown
	}
	if d.reason == 0 { // nothing held it
		return d.refusal
	}
	err, e := d.refusal, d.event()
	if !r.now {
		err = &WaitError{Key: d.key, RetryAt: b.wallTime(d.until), Err: d.refusal}
		e.Err = err
	}
	b.observers.Load().refuse.tell(r.ctx, e)
	return err
}

// await sleeps until a queued request is admitted or given up.
func (t *ticket) await(b *Budget, r *request, d *delay) (waited time.Duration, err error) {
	hooks, e, start := b.observers.Load(), d.event(), d.now
	if hooks.waitStart != nil {
		t.whileQueued(func() { hooks.waitStart.tell(r.ctx, e) })
	}
	var timeout <-chan time.Time
	if wait := b.maxWait(r); wait != limit.Never {
		if d.reason == limit.Syncing {
			wait = max(wait, storeWait)
		}
		timer := time.NewTimer(wait + time.Nanosecond) // a turn that comes at the last moment counts
		defer timer.Stop()
		timeout = timer.C
	}

	for queued := true; queued; {
		select {
		case <-t.Done():
		case <-timeout:
			t.withdraw()
		case <-r.ctx.Done():
			t.withdraw()
		}
		queued, err = t.wake(b, r, d)
	}
	if err == nil && d.refusal != nil {
		err = b.refuse(r, d)
	}

	e.Wait, e.Err = b.now()-start, err
	if hooks.waitEnd != nil {
		admitted := t
		if t.host == nil {
			admitted = nil
		}
		admitted.guard(func() { hooks.waitEnd.tell(r.ctx, e) })
	}
	return e.Wait, err
}

// withdraw ends t's wait. Its outcome stays Waiting unless it had ended already.
func (t *ticket) withdraw() {
	left := t.Leave(t.host.lock())
	t.host.unlock()
	if !left {
		<-t.Done()
	}
}

// wake acts on the end of a wait, and reports whether the request has been queued anew.
func (t *ticket) wake(b *Budget, r *request, d *delay) (queued bool, err error) {
	outcome := t.Outcome()
	if outcome == queue.Admitted && !t.Blind && !r.served {
		return false, nil
	}
	now := t.host.lock()
	if r.served {
		r.limits = t.stats(now)
	}
	switch outcome {
	case queue.Admitted:
		if !t.Blind {
			t.host.unlock()
			return false, nil
		}
	case queue.Dissolved:
		defer t.Successor().Resume()
	default:
		if forecast := t.Forecast(now); forecast.Line != nil {
			d.describe(now, forecast)
		}
		d.refusal = t.lateness(now, r)
	}
	t.drop()

	if err := r.ctx.Err(); outcome != queue.Admitted && errors.Is(err, context.Canceled) {
		return false, err
	}
	return outcome == queue.Dissolved && t.enter(b, r, d), nil
}

// whileQueued runs a user's code while t waits, and gives up t's place if it panics.
func (t *ticket) whileQueued(f func()) {
	returned := false
	defer func() {
		if returned {
			return
		}
		t.withdraw()
		if t.Outcome() == queue.Admitted {
			t.release()
			return
		}
		t.host.lock()
		defer t.Successor().Resume()
		t.drop()
	}()
	f()
	returned = true
}
