package throttle

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/throttle/throttle/internal/limit"
)

const (
	// storeWait is the longest that a call waits for the store. storeTimeout leaves it the time
	// to go on without.
	storeWait    = 250 * time.Millisecond
	storeTimeout = 200 * time.Millisecond

	// storeGuess is the wait that a gate names while it needs the store. A gate that holds a request
	// for longer gets to keep it, so that nothing is leased long before it can be used.
	storeGuess = 25 * time.Millisecond

	// A store that has failed is tried every storeRetry while there are requests, and none of them
	// waits for it. If it has not been tried for storeDoubt, the next request does.
	storeRetry = 100 * time.Millisecond
	storeDoubt = time.Second
)

// storeHealth spreads one key's news of a fault to a budget's other keys, so that they do not each
// wait to find out. Its fields are limit.Times.
type storeHealth struct {
	downUntil, nextProbe, nextReport atomic.Int64
}

// onceIn reports true at most once in each span, which it tracks in next.
func onceIn(span time.Duration, next *atomic.Int64, now limit.Time) bool {
	due := next.Load()
	return int64(now) >= due && next.CompareAndSwap(due, int64(now+span))
}

// An errand is what one key has to ask of the store. Its methods run under the key's lock.
type errand interface {
	// prepare returns the call to make, or nil if there is no need. A probe must be harmless,
	// because a frozen store runs the calls that were given up when it thaws.
	prepare(now limit.Time, probe bool) storeCall
	// fail follows a call that brought no answer.
	fail()
	// due returns when prepare will have work even if no request comes, or limit.Never.
	due(now limit.Time) limit.Time
}

// A storeCall runs with no lock held, and returns what to do with its answer under the lock.
type storeCall func(context.Context, Store) (apply func(now limit.Time), err error)

// A link runs one key's errands, one at a time. The key's lock guards it.
type link struct {
	key    *key
	errand errand
	flight singleflight.Group
	timer  *time.Timer // nil unless work is due

	out    bool       // a call awaits its answer
	sent   limit.Time // when the last one was made
	failed limit.Time // when it failed, or 0
}

func (l *link) budget() *Budget { return l.key.owner.budget }

// offline reports whether requests should go on without the store.
func (l *link) offline(now limit.Time) bool {
	return l.failed != 0 && now < l.failed+storeDoubt || int64(now) < l.budget().health.downUntil.Load()
}

// consult is for a gate that lacks something from the store. It reports alone if the gate must
// decide by itself, and otherwise the gate's answer.
func (l *link) consult(now limit.Time) (until limit.Time, reason limit.Reason, alone bool) {
	l.start(now)
	switch {
	case !l.offline(now):
		return now + storeGuess, limit.Syncing, false
	case l.budget().config.RequireStore:
		return limit.Never, limit.Configured, false // see storeRefuses
	}
	return now, 0, true
}

// storeRefuses recognises the answer of a gate that may not go on without the store.
func storeRefuses(until limit.Time, reason limit.Reason) bool {
	return until == limit.Never && reason == limit.Configured
}

// start has the errand run, unless it is running or the store needs a rest.
func (l *link) start(now limit.Time) {
	switch {
	case l.out:
	case l.mayCall(now):
		l.flight.DoChan("", l.run)
	case l.timer == nil: // the request may come to wait, and the store may be back before its turn
		l.wakeAt(now, now+storeRetry)
	}
}

// mayCall spaces out the calls to a store that is down. Keys that know of that only by hearsay
// take turns.
func (l *link) mayCall(now limit.Time) bool {
	if l.failed != 0 {
		return now >= l.sent+storeRetry
	}
	return !l.offline(now) || onceIn(storeRetry, &l.budget().health.nextProbe, now)
}

func (l *link) run() (any, error) {
	h, b := l.key.owner, l.budget()
	now := h.lock()
	var err error
	if call := l.errand.prepare(now, l.offline(now)); call != nil {
		l.out, l.sent = true, now
		h.unlock()
		var apply func(limit.Time)
		apply, err = within(context.Background(), storeTimeout, "Store", func(ctx context.Context) (func(limit.Time), error) {
			return call(ctx, b.config.Store)
		})
		now = h.lock()
		l.out = false
		l.conclude(now, apply, err)
	}
	l.flight.Forget("")
	l.key.Dispatch(now)
	l.schedule(now)
	h.unlock()

	if err != nil && onceIn(storeDoubt, &b.health.nextReport, now) {
		e := Event{Host: h.name(), Key: l.key.name, Reason: reasons[limit.Syncing], Err: err}
		b.observers.Load().failure.tell(context.Background(), e)
	}
	return nil, nil
}

func (l *link) conclude(now limit.Time, apply func(limit.Time), err error) {
	health := &l.budget().health
	if err == nil {
		l.failed = 0
		health.downUntil.Store(0)
		apply(now)
		return
	}
	if l.failed == 0 { // a key that keeps failing may be on the one bad node of a cluster
		health.downUntil.Store(int64(now + storeDoubt))
	}
	l.failed = now
	l.errand.fail()
}

// schedule sets the timer for work that no request will prompt. A store that is down is tried only
// for the sake of waiters, so that an idle budget is still.
func (l *link) schedule(now limit.Time) {
	switch {
	case !l.offline(now):
		l.wakeAt(now, l.errand.due(now))
	case l.key.Len() > 0:
		l.wakeAt(now, now+storeRetry)
	default:
		l.wakeAt(now, limit.Never)
	}
}

func (l *link) wakeAt(now, at limit.Time) {
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
	if at != limit.Never {
		l.timer = time.AfterFunc(at-now, l.wake)
	}
}

func (l *link) wake() {
	now := l.key.owner.lock()
	defer l.key.owner.unlock()
	if l.offline(now) {
		l.key.Dispatch(now) // which probes, if anyone waits
		l.schedule(now)
	} else {
		l.start(now)
	}
}
