package throttle

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/internal/queue"
)

// acquire returns once the request may go. It returns no ticket for a request that sees no reply.
func (b *Budget) acquire(r *request) (*ticket, error) {
	b.init()
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	t := tickets.Get().(*ticket)
	t.Cost, t.Priority, t.Blind, t.Deadline = r.cost, uint8(High-r.priority), r.blind(), 0

	var d delay
	var err error
	if queued := t.enter(b, r, &d); queued || d.refusal != nil || b.observers.Load().admit != nil {
		err = t.waitAndReport(b, r, &d, queued)
	}
	if t.host == nil {
		tickets.Put(t)
		return nil, err
	}
	return t, err
}

// waitAndReport sees a request through its wait or its refusal, and tells observers. It runs users' code, so
// it gives up whatever t holds if that panics.
func (t *ticket) waitAndReport(b *Budget, r *request, d *delay, queued bool) (err error) {
	returned := false
	defer func() {
		if !returned && t.host != nil {
			t.release()
		}
	}()

	hooks := b.observers.Load()
	var waited time.Duration
	if queued {
		e, start := d.event(), d.now
		hooks.waitStart.tell(r.ctx, e)
		t.await(b, r, d)
		err = b.refuse(r, d)
		waited = b.now() - start
		e.Wait, e.Err = waited, err
		hooks.waitEnd.tell(r.ctx, e)
	} else {
		err = b.refuse(r, d)
	}
	if err == nil {
		hooks.admit.tell(r.ctx, Event{Host: d.host, Key: d.host, Wait: waited})
	}
	returned = true
	return err
}

// enter admits the request, refuses it, or queues it and reports true. A request that is waiting
// under rules that have since changed enters again, and keeps its place.
func (t *ticket) enter(b *Budget, r *request, d *delay) (queued bool) {
	now, rules, vacated := t.claim(b, r)
	h := t.host
	*d = delay{host: h.name()}
	t.Arrival = cmp.Or(r.arrival, now)
	if t.Deadline == 0 {
		t.Deadline = now + min(b.maxWait(r), noDeadline-now)
	}
	if r.keyed && r.ctx.Err() != nil { // a By function may take a while
		d.refusal = r.ctx.Err()
	} else if hold := t.Try(now); hold.Line != nil {
		queued = t.join(now, r, hold, d, vacated != nil)
	}
	if vacated != nil {
		vacated.Dispatch(now)
	}

	switch {
	case !queued:
		t.proceed(now, r, d)
		return false
	case b.rules.Load() != rules: // Update may have missed this host
		h.queue.Retire(nil)
	}
	h.unlock()
	return true
}

// proceed unlocks the host once a request is admitted or refused. If it needs its keys no longer,
// it drops them, which leaves t with no host.
func (t *ticket) proceed(now limit.Time, r *request, d *delay) {
	if r.served {
		r.limits = t.stats(now)
	}
	if t.Blind || d.refusal != nil {
		t.drop()
	} else {
		t.host.unlock()
	}
}

// maxWait returns how long the request may wait, its context aside.
func (b *Budget) maxWait(r *request) time.Duration {
	if r.instant {
		return 0
	}
	return max(0, cmp.Or(r.maxWait, b.config.MaxWait, limit.Never))
}

// join queues a request that is held, unless it cannot wait.
func (t *ticket) join(now limit.Time, r *request, hold queue.Hold, d *delay, rejoins bool) (queued bool) {
	h := t.host
	asking := h.budget.config.Store != nil && t.awaitsStore(now, r)
	if r.instant && !asking {
		d.describe(now, hold)
		d.refusal = errNotNow
		return false
	}
	t.Deadline = min(t.Deadline, r.deadline(now))
	forecast := t.Forecast(now, !r.placed())
	if forecast.Line != nil {
		d.describe(now, forecast)
	}
	switch {
	case forecast.Reason.Certain() && forecast.Until > t.Deadline, t.Deadline <= now && !asking && !rejoins:
		d.tooLate(t, r)
		return false
	case !rejoins && t.crowded():
		d.refusal = ErrQueueFull
		return false
	}

	if account, _, _, _ := t.quotas(); account == nil && r.blind() { // a pause may begin while it waits
		t.pin(now, &h.common.key)
	}
	if !r.placed() {
		r.arrival = h.budget.arrival(now)
		t.Arrival = r.arrival
	}
	if !h.listed {
		h.listed = true
		h.budget.queued.Store(h, nil)
	}
	t.Distracted = !rejoins && h.budget.observers.Load().waitStart != nil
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

// await sleeps until a queued request is admitted or d holds a refusal.
func (t *ticket) await(b *Budget, r *request, d *delay) {
	var timeout <-chan time.Time
	if wait := b.maxWait(r); wait != limit.Never {
		if d.reason == limit.Syncing {
			wait = max(wait, storeWait)
		}
		timer := time.NewTimer(wait + time.Nanosecond) // a turn that comes at the last moment counts
		defer timer.Stop()
		timeout = timer.C
	}
	queued := true
	if t.Distracted { // the queue has sent it no prompt while its hook ran
		queued = t.wake(b, r, d, false)
	}
	for queued {
		expired := true
		select {
		case <-t.Signal():
			expired = false
		case <-timeout:
		case <-r.ctx.Done():
		}
		queued = t.wake(b, r, d, expired)
	}
}

// wake looks at how a wait stands, and reports whether it goes on.
func (t *ticket) wake(b *Budget, r *request, d *delay, expired bool) (queued bool) {
	now := t.host.lock()
	t.Distracted = false
	switch outcome := t.Outcome(); {
	case outcome == queue.Admitted:
	case outcome == queue.Waiting && !expired:
		stale := t.Stale()
		t.host.unlock()
		return !stale || t.enter(b, r, d)
	case errors.Is(r.ctx.Err(), context.Canceled):
		t.Leave(now)
		*d = delay{refusal: context.Canceled}
	default:
		if forecast := t.Forecast(now, false); forecast.Line != nil {
			d.describe(now, forecast)
		}
		t.Leave(now)
		d.tooLate(t, r)
	}
	t.proceed(now, r, d)
	return false
}
