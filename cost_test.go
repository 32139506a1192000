package throttle_test

import (
	"math"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
)

// tenASecond allows 10 units at once and 10 a second.
func tenASecond(a throttle.Algorithm) throttle.Limit {
	l := throttle.Limit{N: 10, Per: time.Second, Algorithm: a}
	if a == throttle.TokenBucket {
		l.Burst = 10
	}
	return l
}

var burstingAlgorithms = map[string]throttle.Algorithm{
	"token bucket": throttle.TokenBucket, "fixed window": throttle.FixedWindow, "sliding window": throttle.SlidingWindow,
}

func TestCostIsSpentAndSettled(t *testing.T) {
	type row struct {
		stated, actual int
		known          bool
		left           int
	}
	for name, tt := range map[string]row{
		"a stated cost is spent":     {4, 9, false, 6},
		"a cost of 0 is free":        {0, 0, false, 10},
		"a negative cost is free":    {-5, 0, false, 10},
		"a dearer call is charged":   {2, 7, true, 3},
		"a cheaper call is refunded": {7, 2, true, 8},
		"a refund mints nothing":     {7, -100, true, 10},
		"a debt is forgiven":         {100, 3, true, 7},
	} {
		t.Run(name, func(t *testing.T) {
			eachInBubble(t, burstingAlgorithms, func(t *testing.T, a throttle.Algorithm) {
				w := newWorld(t, withLimits(tenASecond(a)))
				w.Cost = func(*http.Response) (int, bool) { return tt.actual, tt.known }
				w.get(throttle.WithCost(t.Context(), tt.stated), apiURL)
				wantEqual(t, "left", w.drain(apiHost), tt.left)
			})
		})
	}
}

func TestCostBeyondTheBurstBecomesDebt(t *testing.T) {
	eachInBubble(t, everyAlgorithm, func(t *testing.T, a throttle.Algorithm) {
		w := newWorld(t, withLimits(tenASecond(a)))
		wantAt(t, "the large call", w.wait(throttle.WithCost(t.Context(), 50)), 0)
		wantBetween(t, "the next call", w.wait(t.Context()).at, 4*time.Second, 5*time.Second+ms)
	})
}

func TestIgnoreCostCountsRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, withRules(
			throttle.Rule{Name: "requests", Limits: hourly(3), IgnoreCost: true},
			throttle.Rule{Name: "tokens", Limits: hourly(1000)},
		))
		w.Cost = func(*http.Response) (int, bool) { return 200, true }
		w.get(throttle.WithCost(t.Context(), 100), apiURL)
		wantEqual(t, "requests left", w.drain(apiHost), 2)
	})
}

func TestRefundLeavesTheRestOfADebt(t *testing.T) {
	eachInBubble(t, everyAlgorithm, func(t *testing.T, a throttle.Algorithm) {
		w := newWorld(t, withLimits(tenASecond(a)))
		w.Cost = func(*http.Response) (int, bool) { return 50, true }
		w.get(throttle.WithCost(t.Context(), 100), apiURL)
		wantBetween(t, "the next call", w.wait(t.Context()).at, 4*time.Second, 5*time.Second+ms)
	})
}

// The sum of these costs overflows an int of 32 bits.
func TestHugeDebtIsNotForgiven(t *testing.T) {
	eachInBubble(t, everyAlgorithm, func(t *testing.T, a throttle.Algorithm) {
		w := newWorld(t, withLimits(throttle.Limit{N: 10, Per: time.Hour, Algorithm: a}))
		wantAt(t, "the large call", w.wait(throttle.WithCost(t.Context(), math.MaxInt32)), 0)
		wantEqual(t, "the next is allowed", w.Budget.Allow(throttle.WithCost(t.Context(), 2), apiHost), false)
	})
}
