package throttle_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/redistest"
	"github.com/throttle/throttle/redisstore"
)

func TestStoreMembersWhoseClocksDisagree(t *testing.T) {
	store := redisstore.New(redistest.Start(t).Client, redisstore.Config{})
	const length, span, n = 2 * time.Second, 200 * time.Millisecond, 20
	for name, limit := range map[string]throttle.Limit{
		"TokenBucket":   {N: n, Per: span, Burst: n},
		"LeakyBucket":   {N: n, Per: span, Algorithm: throttle.LeakyBucket},
		"FixedWindow":   {N: n, Per: span, Algorithm: throttle.FixedWindow},
		"SlidingWindow": {N: n, Per: span, Algorithm: throttle.SlidingWindow},
	} {
		t.Run(name, func(t *testing.T) {
			skews := []time.Duration{0, time.Hour + 70*time.Millisecond, 9*time.Hour + 130*time.Millisecond}
			counts := make([]int, len(skews))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			start := time.Now()
			time.AfterFunc(length, cancel)
			var members sync.WaitGroup
			for i, skew := range skews {
				b := storeMember(t, store, throttle.Config{}, limit)
				b.SkewClock(skew)
				members.Go(func() {
					for b.Wait(ctx, name) == nil {
						counts[i]++
					}
				})
			}
			members.Wait()
			total, most := counts[0]+counts[1]+counts[2], n+int(n*time.Since(start)/span)+1
			if limit.Algorithm == throttle.FixedWindow {
				most += n // the run touches a part of a window at each end
			}
			if total < 180 || total > most || min(counts[0], counts[1], counts[2]) < total/6 {
				t.Errorf("the members sent %v, want fair parts of 180 to %d", counts, most)
			}
		})
	}
}
