package throttle

import (
	"context"
	"slices"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// Hooks are told what a [Budget] does. Any may be nil. They run on the goroutine of the call that
// they describe, with its context and with no lock held, so they may run concurrently and may use
// the Budget. A slow hook delays only its own call.
type Hooks struct {
	// Admit is called each time a request may go, retries included. Wait is how long it waited.
	Admit func(context.Context, Event)

	// WaitStart is called before a request sleeps in a queue. Wait is the expected length, or 0 if
	// it depends on another request's end.
	WaitStart func(context.Context, Event)

	// WaitEnd follows each WaitStart. Wait is the actual length, and Err is set if the request was
	// given up.
	WaitEnd func(context.Context, Event)

	// Refuse is called when a request is not let go: by Allow, or with the WaitError in Err.
	Refuse func(context.Context, Event)

	// Reject is called when a provider turns a request away. Wait is the pause that this began for
	// all callers, or 0 if it began none.
	Reject func(context.Context, Event)

	// Retry is called before a request sleeps for Wait and is sent again. Reason is "throttle" or
	// "fault".
	Retry func(context.Context, Event)

	// Learn is called when a learned limit changes by more than a twentieth, with the new Rate and
	// Concurrency. Both are 0 once it has faded.
	Learn func(context.Context, Event)

	// Error is called when background work fails, on that work's goroutine. Reason is "discover" or
	// "store".
	Error func(context.Context, Event)
}

// An Event describes one thing that a Budget did. It holds no credential, path or By key,
// unless an error that Discover returned does.
type Event struct {
	// Host is the request's host, or the key given to Wait or Allow.
	Host string
	// Key names the quota concerned, as in [Stats].
	Key string
	// Reason says what holds a request:
	//
	//	"limit"      a configured or discovered limit
	//	"in-flight"  a cap on requests at once
	//	"pause"      a rejection has paused everyone
	//	"quota"      the quota that the provider reports is spent
	//	"learned"    a pace that was learned from replies
	//	"probe"      an earlier request must be answered first
	//	"discover"   Config.Discover is running
	//	"store"      the Store is being asked
	Reason string
	Wait   time.Duration

	Status  int // of the response, for Reject and Retry; 0 if there was none
	Attempt int // the try that failed, counting from 1, for Reject and Retry

	Rate        float64 // requests a second, for Learn
	Concurrency int     // requests at once, for Learn

	Err error
}

var reasons = [...]string{
	limit.Configured: "limit", limit.InFlight: "in-flight", limit.Paused: "pause", limit.Quota: "quota",
	limit.Counting: "quota", limit.Learned: "learned", limit.Probing: "probe", limit.Discovering: "discover", limit.Syncing: "store",
}

// Observe adds hooks, for good. They are called in the order in which they were added.
func (b *Budget) Observe(h Hooks) {
	b.init()
	b.changes.Lock()
	defer b.changes.Unlock()
	o := *b.observers.Load()
	o.admit.add(h.Admit)
	o.waitStart.add(h.WaitStart)
	o.waitEnd.add(h.WaitEnd)
	o.refuse.add(h.Refuse)
	o.reject.add(h.Reject)
	o.retry.add(h.Retry)
	o.learn.add(h.Learn)
	o.failure.add(h.Error)
	b.observers.Store(&o)
}

type observers struct {
	admit, waitStart, waitEnd, refuse, reject, retry, learn, failure listeners
}

type listeners []func(context.Context, Event)

func (l *listeners) add(f func(context.Context, Event)) {
	if f != nil {
		*l = append(slices.Clip(*l), f)
	}
}

func (l listeners) tell(ctx context.Context, e Event) {
	for _, f := range l {
		f(ctx, e)
	}
}
