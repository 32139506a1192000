package share_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/internal/queue"
	"github.com/throttle/throttle/internal/share"
)

var tenASecond = []limit.Spec{{N: 10, Per: time.Second, Burst: 10}}

// A rig is a store that gives one answer, a gate that holds nothing back by itself, and their lock.
type rig struct {
	sync.Mutex
	queue.Line
	client share.Client

	grant share.Grant
	pause time.Duration
	err   error

	claims    []share.Claim
	published []time.Duration
	obeyed    []time.Duration
	reports   int
}

func newRig() *rig {
	r := &rig{grant: share.Grant{Units: 1, Left: []int{9}}}
	r.client.Store, r.client.MaxPause = r, time.Hour
	r.client.Report = func(string, string, error) { r.Locked(func(limit.Time) { r.reports++ }) }
	return r
}

func (r *rig) Locked(f func(limit.Time)) {
	r.Lock()
	defer r.Unlock()
	f(limit.Time(time.Now().UnixNano()))
}

func (r *rig) Lease(_ context.Context, c share.Claim) (share.Grant, error) {
	r.Locked(func(limit.Time) { r.claims = append(r.claims, c) })
	return r.grant, r.err
}

func (r *rig) Pause(_ context.Context, _ string, pause, _ time.Duration) (left, kept time.Duration, err error) {
	r.Locked(func(limit.Time) { r.published = append(r.published, pause) })
	return max(pause, r.pause), max(pause, r.pause), r.err
}

func (*rig) Ready(now limit.Time, _ limit.Demand) (limit.Time, limit.Reason) {
	return now, limit.Configured
}
func (*rig) Want(limit.Time, limit.Demand)                {}
func (*rig) Take(limit.Time, limit.Demand) (_ limit.Mark) { return }
func (r *rig) Obey(_ limit.Time, pause, _ time.Duration)  { r.obeyed = append(r.obeyed, pause) }

func (r *rig) limit() *share.Limit {
	gate := r.client.NewLimit(r, &r.Line, "api.test", "key", tenASecond)
	r.Init("api.test", gate, r)
	return gate
}

func (r *rig) pauses() *share.Quota {
	gate := r.client.NewQuota(r, &r.Line, "api.test")
	r.Init("api.test", gate, r)
	return gate
}

// request waits at the line for up to a minute, and returns how that ended and how long it took.
func (r *rig) request(expect func(deadline limit.Time)) (queue.Outcome, time.Duration) {
	start, w := time.Now(), &queue.Waiter{Claims: []queue.Claim{{Line: &r.Line}}, Cost: 1}
	queued := false
	r.Locked(func(now limit.Time) {
		w.Arrival, w.Deadline = now, now.Add(time.Minute)
		if queued = w.Try(now).Line != nil; queued {
			expect(w.Deadline)
			new(queue.Queue).Join(now, w, &r.Line)
		}
	})
	if queued {
		<-w.Signal()
	}
	synctest.Wait()
	return w.Outcome(), time.Since(start)
}

func TestAskingAGateCallsNoStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		for _, gate := range []queue.Gate{r.limit(), r.pauses()} {
			r.Locked(func(now limit.Time) {
				if until, reason := gate.Ready(now, limit.Demand{Cost: 1}); until <= now || reason != limit.Syncing {
					t.Errorf("%T: got %v and reason %d, want a wait for the store", gate, until.Sub(now), reason)
				}
			})
		}
		synctest.Sleep(time.Minute)
		if len(r.claims)+len(r.published) > 0 {
			t.Errorf("the store got the claims %+v and the pauses %v", r.claims, r.published)
		}
	})
}

func TestLimit(t *testing.T) {
	down := errors.New("down")
	for name, tt := range map[string]struct {
		set     func(*rig)
		outcome queue.Outcome
		took    time.Duration
		reports int
	}{
		"goes on a lease":                {func(*rig) {}, queue.Admitted, 0, 0},
		"waits for a lease booked ahead": {func(r *rig) { r.grant.Wait = time.Second }, queue.Admitted, time.Second, 0},
		"gives up on one too far ahead":  {func(r *rig) { r.grant.Units, r.grant.Wait = 0, time.Hour }, queue.Hopeless, 0, 0},
		"goes alone if the store fails":  {func(r *rig) { r.err = down }, queue.Admitted, 0, 1},
		"is refused if it is required":   {func(r *rig) { r.err, r.client.Required = down, true }, queue.Hopeless, 0, 1},
		"takes nonsense for a failure":   {func(r *rig) { r.grant.Units = 99 }, queue.Admitted, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig()
				tt.set(r)
				gate := r.limit()
				outcome, took := r.request(func(deadline limit.Time) { gate.Expect(deadline, true, false) })
				if outcome != tt.outcome || took != tt.took || r.reports != tt.reports {
					t.Errorf("got outcome %d after %v with %d reports, want %d, %v and %d", outcome, took, r.reports, tt.outcome, tt.took, tt.reports)
				}
				if c := r.claims[0]; c.Key != "key" || c.Need != 1 {
					t.Errorf("the first claim is %+v, want one unit of key", c)
				}
				time.Sleep(time.Minute)
			})
		})
	}
}

func TestOthersPauseIsObeyedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		r.pauses()
		for r.pause = 10 * time.Second; r.pause > 0; r.pause -= time.Second {
			r.request(func(limit.Time) {})
			time.Sleep(time.Second)
		}
		if len(r.published) != 10 || len(r.obeyed) != 1 || r.obeyed[0] != 10*time.Second {
			t.Errorf("%d readings led to the pauses %v, want 10 and one of 10s", len(r.published), r.obeyed)
		}
	})
}

func TestOwnPauseIsPublishedAndNotObeyedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		gate := r.pauses()
		r.Locked(func(now limit.Time) { gate.Publish(now, now.Add(time.Minute)) })
		synctest.Sleep(time.Hour)
		if len(r.published) != 1 || r.published[0] != time.Minute || len(r.obeyed) > 0 {
			t.Errorf("published %v and obeyed %v, want one minute and nothing", r.published, r.obeyed)
		}
	})
}
