package arena

import (
	"net/http"
	"time"
)

const ms = time.Millisecond

// The goals, by how much the provider reveals. Where a peer already comes close, a scenario asks
// for half of that peer's rejections.
var (
	Told     = Goal{Pace: 0.97, Rejected: 0}   // it reports its quota on every response
	Hinted   = Goal{Pace: 0.97, Rejected: 0.3} // it reports part of the truth, or others spend the quota too
	Silent   = Goal{Pace: 0.96, Rejected: 0.5} // it says nothing until it rejects
	Shifty   = Goal{Pace: 0.92, Rejected: 1}   // it is silent, and its limit moves or is no steady rate
	Divided  = Goal{Pace: 0.95, Rejected: 1}   // it has several quotas, or one that is not in requests
	Harmless = Goal{Pace: 0.97, Rejected: 0}   // it has no limit, so throttling is pure loss
)

// Scenarios are modelled on what well-known APIs document.
var Scenarios = []Scenario{
	{
		Name: "told-hourly-403", Goal: Told, Dialect: GitHub,
		Limiter: func() Limiter { return &FixedWindow{Limit: 5000, Window: time.Hour} },
		Calls:   12000, Workers: 32, Network: 60 * ms, Work: 120 * ms,
	},
	{
		Name: "told-structured", Goal: Told, Dialect: Structured,
		Limiter: func() Limiter { return &FixedWindow{Limit: 100, Window: 10 * time.Second} },
		Calls:   3000, Workers: 64, Network: 40 * ms, Work: 40 * ms,
	},
	{
		Name: "told-skewed-clock", Goal: Told, Dialect: Epoch, Skew: -97300 * ms,
		Limiter: func() Limiter { return &FixedWindow{Limit: 300, Window: time.Minute, Aligned: true} },
		Calls:   6000, Workers: 32, Network: 80 * ms, Work: 50 * ms,
	},
	{
		Name: "told-tiny-quota", Goal: Told, Dialect: Delta,
		Limiter: func() Limiter { return &FixedWindow{Limit: 10, Window: 5 * time.Second} },
		Calls:   600, Workers: 200, Network: 50 * ms, Work: 30 * ms,
	},
	{
		Name: "told-slow-responses", Goal: Told, Dialect: OpenAI,
		Limiter: func() Limiter { return &TokenBucket{PerSecond: 500.0 / 60, Burst: 500} },
		Calls:   3200, Workers: 100, Network: 60 * ms, Work: 3000 * ms,
	},
	{
		Name: "told-sliding-log", Goal: Told, Dialect: Delta,
		Limiter: func() Limiter { return &SlidingLog{Limit: 120, Window: time.Minute} },
		Calls:   2400, Workers: 16, Network: 60 * ms, Work: 200 * ms,
	},
	{
		Name: "told-hour-to-refill", Goal: Told, Dialect: Epoch,
		Limiter: func() Limiter { return &TokenBucket{PerSecond: 1, Burst: 3600} },
		Calls:   4500, Workers: 16, Network: 40 * ms, Work: 60 * ms,
	},
	{
		Name: "told-batches", Goal: Told, Dialect: Epoch, Batches: 8, Rest: 5 * time.Minute,
		Limiter: func() Limiter { return &FixedWindow{Limit: 200, Window: 30 * time.Second} },
		Calls:   4000, Workers: 32, Network: 60 * ms, Work: 100 * ms,
	},
	{
		Name: "hinted-no-reset", Goal: Hinted, Dialect: Shopify,
		Limiter: func() Limiter { return &TokenBucket{PerSecond: 2, Burst: 40} },
		Calls:   1500, Workers: 16, Network: 80 * ms, Work: 150 * ms,
	},
	{
		Name: "hinted-neighbour", Goal: Hinted, Dialect: Delta,
		Limiter: func() Limiter {
			return &Shared{Limiter: &FixedWindow{Limit: 600, Window: time.Minute, Aligned: true}, Every: 250 * ms}
		},
		Calls: 8000, Workers: 32, Network: 60 * ms, Work: 140 * ms,
	},
	{
		Name: "hinted-four-processes", Goal: Hinted, Dialect: Delta, Processes: 4,
		Limiter: func() Limiter { return &FixedWindow{Limit: 1000, Window: time.Minute, Aligned: true} },
		Calls:   12000, Workers: 64, Network: 60 * ms, Work: 60 * ms,
	},
	{
		Name: "silent-bucket", Goal: Silent, Dialect: Bare(http.StatusTooManyRequests),
		Limiter: func() Limiter { return &TokenBucket{PerSecond: 25, Burst: 25} },
		Calls:   6000, Workers: 64, Network: 60 * ms, Work: 200 * ms,
	},
	{
		Name: "silent-503", Goal: Goal{Pace: 0.96, Rejected: 0.3}, Dialect: Bare(http.StatusServiceUnavailable),
		Limiter: func() Limiter { return &TokenBucket{PerSecond: 50, Burst: 11} },
		Calls:   10000, Workers: 32, Network: 20 * ms, Work: 10 * ms,
	},
	{
		Name: "silent-fast", Goal: Silent, Dialect: Bare(http.StatusTooManyRequests),
		Limiter: func() Limiter { return &TokenBucket{PerSecond: 1000, Burst: 200} },
		Calls:   60000, Workers: 256, Network: 20 * ms, Work: 20 * ms,
	},
	{
		Name: "silent-four-processes", Goal: Silent, Dialect: Bare(http.StatusTooManyRequests), Processes: 4,
		Limiter: func() Limiter { return &TokenBucket{PerSecond: 100, Burst: 100} },
		Calls:   20000, Workers: 64, Network: 60 * ms, Work: 100 * ms,
	},
	{
		Name: "silent-next-door", Goal: Goal{Pace: 0.96, Rejected: 0.16}, Dialect: Bare(http.StatusServiceUnavailable),
		Limiter: func() Limiter { return &TokenBucket{PerSecond: 100, Burst: 21} },
		Calls:   15000, Workers: 32, Network: 400 * time.Microsecond,
	},
	{
		Name: "silent-batches", Goal: Silent, Dialect: Bare(http.StatusTooManyRequests), Batches: 10, Rest: 5 * time.Minute,
		Limiter: func() Limiter { return &TokenBucket{PerSecond: 20, Burst: 20} },
		Calls:   10000, Workers: 32, Network: 60 * ms, Work: 100 * ms,
	},
	{
		Name: "shifty-retry-after", Goal: Shifty, Dialect: RetryAfter,
		Limiter: func() Limiter { return &FixedWindow{Limit: 50, Window: time.Minute} },
		Calls:   2000, Workers: 16, Network: 60 * ms, Work: 100 * ms,
	},
	{
		Name: "shifty-window", Goal: Shifty, Dialect: Bare(http.StatusTooManyRequests),
		Limiter: func() Limiter { return &FixedWindow{Limit: 600, Window: time.Minute, Aligned: true} },
		Calls:   18000, Workers: 32, Network: 60 * ms, Work: 100 * ms,
	},
	{
		Name: "shifty-secondary-limit", Goal: Shifty, Dialect: Epoch,
		Limiter: func() Limiter {
			return &Hidden{
				Reported: &FixedWindow{Limit: 50000, Window: time.Hour},
				Secret:   &FixedWindow{Limit: 900, Window: time.Minute},
			}
		},
		Calls: 20000, Workers: 64, Network: 60 * ms, Work: 120 * ms,
	},
	{
		// A slot stands empty while a response travels back, so 0.93 is the most that a client can reach.
		Name: "shifty-concurrency-cap", Goal: Goal{Pace: 0.90, Rejected: 1}, Dialect: Bare(http.StatusTooManyRequests), MaxInFlight: 10,
		Limiter: func() Limiter { return Unlimited{} },
		Calls:   8000, Workers: 64, Network: 30 * ms, Work: 400 * ms,
	},
	{
		Name: "shifty-limit-moves", Goal: Shifty, Dialect: Bare(http.StatusTooManyRequests),
		Limiter: func() Limiter {
			return &Shifting{Rates: []float64{100, 20, 200}, Every: 2 * time.Minute, Burst: 40}
		},
		Calls: 50000, Workers: 64, Network: 40 * ms, Work: 60 * ms,
	},
	{
		Name: "free", Goal: Harmless, Dialect: Bare(http.StatusTooManyRequests),
		Limiter: func() Limiter { return Unlimited{} },
		Calls:   20000, Workers: 64, Network: 40 * ms, Work: 40 * ms,
	},
	{
		Name: "free-flaky", Goal: Harmless, Dialect: Bare(http.StatusTooManyRequests), Faults: 0.01,
		Limiter: func() Limiter { return Unlimited{} },
		Calls:   20000, Workers: 32, Network: 60 * ms, Work: 140 * ms,
	},
	{
		Name: "free-stray-rejections", Goal: Goal{Pace: 0.92, Rejected: 0.15}, Dialect: Bare(http.StatusTooManyRequests),
		Limiter: func() Limiter { return &Stray{Every: 1000} },
		Calls:   20000, Workers: 32, Network: 60 * ms, Work: 140 * ms,
	},
	{
		Name: "free-one-outage", Goal: Goal{Pace: 0.92, Rejected: 0.3}, Dialect: RetryAfter,
		Limiter: func() Limiter { return &Outage{After: 20 * time.Second, For: time.Minute} },
		Calls:   20000, Workers: 32, Network: 60 * ms, Work: 140 * ms,
	},
	{
		Name: "free-one-slow-batch", Goal: Goal{Pace: 0.92}, Dialect: Bare(http.StatusTooManyRequests),
		Limiter: func() Limiter { return Unlimited{} },
		Calls:   100, Workers: 100, Network: 60 * ms, Work: 20 * time.Second,
	},
	{
		Name: "free-noisy", Goal: Goal{Pace: 0.85, Rejected: 2.2}, Dialect: Bare(http.StatusTooManyRequests),
		Limiter: func() Limiter { return &Stray{Every: 50} },
		Calls:   20000, Workers: 32, Network: 60 * ms, Work: 140 * ms,
	},
	{
		Name: "free-random-strays", Goal: Goal{Pace: 0.90, Rejected: 0.7}, Dialect: Bare(http.StatusTooManyRequests),
		Limiter: func() Limiter { return &Noisy{Limiter: Unlimited{}, Share: 0.005} },
		Calls:   20000, Workers: 32, Network: 60 * ms, Work: 140 * ms,
	},
	{
		Name: "shifty-limit-and-strays", Goal: Goal{Pace: 0.75, Rejected: 1}, Dialect: Bare(http.StatusTooManyRequests),
		Limiter: func() Limiter { return &Noisy{Limiter: &TokenBucket{PerSecond: 50, Burst: 50}, Share: 0.002} },
		Calls:   20000, Workers: 32, Network: 60 * ms, Work: 140 * ms,
	},
	{
		Name: "free-very-flaky", Goal: Goal{Pace: 0.80}, Dialect: Bare(http.StatusTooManyRequests), Faults: 0.08,
		Limiter: func() Limiter { return Unlimited{} },
		Calls:   20000, Workers: 32, Network: 60 * ms, Work: 140 * ms,
	},
	{
		Name: "told-rounded-down", Goal: Goal{Pace: 0.95}, Dialect: RoundedDown(Epoch),
		Limiter: func() Limiter { return &FixedWindow{Limit: 300, Window: time.Minute} },
		Calls:   6000, Workers: 32, Network: 60 * ms, Work: 100 * ms,
	},
	{
		Name: "divided-by-label", Goal: Divided, Dialect: GitHub, Path: "/repos/o/r",
		Limiter: func() Limiter { return &FixedWindow{Limit: 5000, Window: time.Hour} },
		Calls:   4800, Workers: 8, Network: 60 * ms, Work: 240 * ms,
		Beside: &Scenario{
			Dialect: GitHubSearch, Path: "/search/issues",
			Limiter: func() Limiter { return &FixedWindow{Limit: 30, Window: time.Minute} },
			Calls:   300, Workers: 8, Network: 60 * ms, Work: 400 * ms,
		},
	},
	{
		Name: "divided-unlabelled", Goal: Divided, Dialect: Delta,
		Limiter: func() Limiter { return &FixedWindow{Limit: 600, Window: time.Minute} },
		Calls:   6000, Workers: 16, Network: 60 * ms, Work: 100 * ms,
		Beside: &Scenario{
			Dialect: Delta, Path: "/search",
			Limiter: func() Limiter { return &FixedWindow{Limit: 20, Window: 5 * time.Minute} },
			Calls:   100, Workers: 8, Network: 60 * ms, Work: 300 * ms,
		},
	},
	{
		Name: "divided-tokens", Goal: Divided, Dialect: OpenAITokens,
		Limiter: func() Limiter { return &Tokens{PerMinute: 200000, MeanCost: 1500} },
		Calls:   3000, Workers: 64, Network: 60 * ms, Work: 3000 * ms,
	},
}
