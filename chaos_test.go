package throttle_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/throttle/throttle"
)

// A moodyStore is down for two seconds in five. Otherwise it grants all that is asked, which
// leaves the limits to the process.
type moodyStore struct{}

func (moodyStore) mood(ctx context.Context) error {
	switch time.Now().Unix() % 5 {
	case 0:
		return errors.New("store down")
	case 1:
		<-ctx.Done()
	}
	return ctx.Err()
}

func (s moodyStore) Lease(ctx context.Context, c throttle.Claim) (throttle.Grant, error) {
	return throttle.Grant{Units: c.Need, Left: make([]int, len(c.Limits))}, s.mood(ctx)
}

func (s moodyStore) Pause(ctx context.Context, _ string, pause, keep time.Duration) (time.Duration, time.Duration, error) {
	return pause, keep, s.mood(ctx)
}

var nonsense = []answer{
	failWith(io.EOF), always(500), always(503), always(429), always(429, "Retry-After: 1"), always(429, "Retry-After: 1e99"),
	always(200, triple()(5, 0, 2)...), always(200, triple()(1, 900, 0)...), always(200, "RateLimit-Remaining: 0"),
	always(403, triple("X-RateLimit-Resource: a")(5, 0, 1)...), always(200, policyNamed("b")(3, 1, 99999)...),
	func(n int, r *http.Request) (*http.Response, error) {
		return withBody(always(429), stalledBody())(n, r)
	},
	func(int, *http.Request) (*http.Response, error) { panic("chaos") },
}

// The bubble itself fails the test if a waiter is lost or a goroutine stays.
func TestChaosExceedsNoLimitAndLosesNothing(t *testing.T) {
	eachSeed(t, 24, func(t *testing.T, random *rand.Rand) {
		const slots = 4
		var mu sync.Mutex // guards random and the ceiling
		roll := func(n int) int {
			mu.Lock()
			defer mu.Unlock()
			return random.IntN(n)
		}
		ceiling := model{Limit: randomLimit(random)}
		ceiling.N += 10
		steady := throttle.Rule{Name: "all", By: throttle.ByAll, Limits: []throttle.Limit{ceiling.Limit}, MaxInFlight: slots, IgnoreCost: true}
		config := throttle.Config{Rules: []throttle.Rule{steady}, MaxKeys: 12, MaxQueue: 10, MaxPause: 10 * time.Second}
		if roll(3) == 0 {
			config.Store = moodyStore{}
		}
		config.Discover = func(context.Context, string) ([]throttle.Limit, error) {
			time.Sleep(50 * ms)
			return perSecond(50 * roll(2)), nil
		}
		w := newWorld(t, config)
		w.Budget.Allow(t.Context(), "first") // so that the ceiling has a key of its own

		var calm atomic.Bool
		var flying atomic.Int32
		w.Observe(everyHook(func(hook string, _ throttle.Event) {
			if hook != "Error" && !calm.Load() && roll(100) == 0 {
				panic("chaos")
			}
		}))
		w.Base = baseFunc(func(r *http.Request) (*http.Response, error) {
			defer flying.Add(-1)
			wantBetween(t, "in flight", int(flying.Add(1)), 1, slots)
			mu.Lock()
			if !ceiling.fits(w.now(), 1) {
				t.Errorf("%+v is exceeded at %v", ceiling.Limit, w.now())
			}
			ceiling.take(w.now(), 1)
			mu.Unlock()
			time.Sleep(time.Duration(roll(200)) * ms)
			if i := roll(3 * len(nonsense)); i < len(nonsense) && !calm.Load() {
				return nonsense[i](0, r)
			}
			return respond(200)
		})

		job(24, 600, func(int) {
			ctx, cancel := context.WithCancel(throttle.WithCost(throttle.WithPriority(t.Context(), throttle.Priority(roll(3)-1)), roll(4)))
			defer cancel()
			switch d := time.Duration(roll(3000)) * ms; roll(8) {
			case 0:
				defer time.AfterFunc(d, cancel).Stop()
			case 1:
				ctx = expiring(t, d)
			case 2:
				ctx = throttle.WithMaxWait(ctx, d)
			case 3:
				changing := throttle.Rule{Route: []string{"", "/0/", "/1/"}[roll(3)], Limits: perSecond(5 + roll(20)), MaxInFlight: roll(3)}
				wantEqual(t, "Update", w.Budget.Update([]throttle.Rule{changing, steady}), nil)
				w.Budget.Stats()
			}
			time.Sleep(time.Duration(roll(500)) * ms)
			url := fmt.Sprint(siteURL(roll(1+roll(10))), roll(3), "/x")
			req := requestFor(ctx, "GET", url, nil, "Authorization: "+strings.Repeat("k", roll(3)))
			call := func() {
				if resp, err := w.RoundTrip(req); err == nil {
					resp.Body.Close()
				}
			}
			if p := panicOf(call); p != nil && p != "chaos" {
				t.Errorf("panic: %v", p)
			}
		})

		calm.Store(true)
		time.Sleep(time.Minute)
		wantIdle(t, w.Budget)
		for i := range 10 {
			got := w.get(t.Context(), siteURL(i))
			if errors.Is(got.err, throttle.ErrTooLong) { // an absurd reset may only now have come into force
				time.Sleep(config.MaxPause)
				got = w.get(t.Context(), siteURL(i))
			}
			wantStatus(t, got, 200)
		}
		time.Sleep(time.Minute)
	})
}
