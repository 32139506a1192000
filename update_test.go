package throttle_test

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
)

func TestUpdateReachesWaitersInOrder(t *testing.T) {
	type row struct {
		rules []throttle.Rule
		gap   time.Duration
	}
	eachInBubble(t, map[string]row{
		"faster":    {[]throttle.Rule{{Limits: perSecond(10)}}, 100 * ms},
		"slower":    {[]throttle.Rule{{Limits: []throttle.Limit{{N: 1, Per: time.Minute}}}}, time.Minute},
		"unchanged": {[]throttle.Rule{{Limits: perSecond(1)}}, time.Second},
		"removed":   {nil, 0},
	}, func(t *testing.T, tt row) {
		w := spentWorld(t, throttle.Config{})
		var calls []<-chan outcome
		for range 10 {
			calls = append(calls, w.goWait(t.Context()))
		}
		w.update(tt.rules...)
		for i, call := range calls {
			wantAt(t, "a waiter", <-call, time.Duration(i+1)*tt.gap)
		}
	})
}

func TestUpdateGrantsNoFreeBurst(t *testing.T) {
	for name, from := range everyAlgorithm {
		t.Run("from a "+name, func(t *testing.T) {
			eachInBubble(t, everyAlgorithm, func(t *testing.T, to throttle.Algorithm) {
				w := newWorld(t, withLimits(tenASecond(from)))
				spent := w.drain(apiHost)
				w.update(throttle.Rule{Limits: []throttle.Limit{tenASecond(to)}})
				wantBetween(t, "allowed after the update", w.drain(apiHost), 0, 10-spent)
			})
		})
	}
}

func TestLargerBurstHasToFill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := spentWorld(t, throttle.Config{})
		w.update(throttle.Rule{Limits: []throttle.Limit{{N: 1, Per: time.Second, Burst: 100}}})
		time.Sleep(5 * time.Second)
		wantEqual(t, "allowed", w.drain(apiHost), 5)
	})
}

func TestUpdateKeepsWhatWasSpentAndLearned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := throttle.Rule{Host: apiHost, Limits: append(hourly(5), tenASecond(throttle.FixedWindow))}
		slots := throttle.Rule{Name: "slots", Host: "slots.test", MaxInFlight: 1}
		w := newWorld(t, withRules(host, slots), always(429, "Retry-After: 60"))
		w.get(impatient(t), "https://paused.test/")
		w.wait(throttle.WithCost(t.Context(), 3))
		defer w.open(t.Context(), "https://slots.test/").Body.Close()

		host.Limits = append([]throttle.Limit{tenASecond(throttle.FixedWindow)}, hourly(5)...)
		w.update(slots, host)
		wantEqual(t, "left", w.drain(apiHost), 2)
		wantEqual(t, "allowed at the paused host", w.drain("paused.test"), 0)
		wantRefusal(t, w.get(impatient(t), "https://slots.test/"), throttle.ErrTooLong)
	})
}

func TestBadUpdateChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := spentWorld(t, throttle.Config{})
		waiter := w.goWait(t.Context())
		if w.Budget.Update([]throttle.Rule{{Limits: perSecond(100)}, {Name: "bad", Limits: perSecond(0)}}) == nil {
			t.Error("a limit of 0 was accepted")
		}
		wantAt(t, "the waiter", <-waiter, time.Second)
	})
}

func TestUpdateLetsNobodyJumpTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := withLimits(throttle.Limit{N: 1, Per: time.Second, Burst: 100, StartEmpty: true})
		w := newWorld(t, config)
		large := w.goWait(throttle.WithCost(t.Context(), 100))
		for range 20 {
			time.Sleep(time.Second)
			w.update(config.Rules...)
			w.drain(apiHost)
		}
		wantAt(t, "the waiter", <-large, 100*time.Second)
	})
}

func TestUpdatesDoNotStarveLowPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := spentWorld(t, throttle.Config{})
		for range 100 {
			w.goWait(throttle.WithPriority(t.Context(), throttle.High))
		}
		low := w.goWait(throttle.WithPriority(t.Context(), throttle.Low))
		for len(low) == 0 {
			time.Sleep(4100 * ms)
			w.update(throttle.Rule{Limits: perSecond(1)})
		}
		wantBetween(t, "Low went at", (<-low).at, 0, 10*time.Second)
	})
}

func TestIdleKeyFollowsEveryUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, withLimits(throttle.Limit{N: 100, Per: time.Second, Burst: 100}))
		w.drain(apiHost)
		w.update(throttle.Rule{Limits: hourly(100)})
		time.Sleep(time.Minute)
		w.update(throttle.Rule{Limits: hourly(99)})
		wantEqual(t, "allowed after a minute at one an hour", w.drain(apiHost), 0)
	})
}

func TestRemovedRulesAreFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, throttle.Config{})
		before := liveHeap()
		for i := range 3000 {
			w.update(throttle.Rule{Name: fmt.Sprint("campaign ", i), Limits: perSecond(1)})
			w.drain(apiHost)
			time.Sleep(time.Minute)
		}
		wantBetween(t, "bytes grown", liveHeap()-before, -1<<20, 256<<10)
		runtime.KeepAlive(w)
	})
}
