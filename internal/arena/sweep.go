package arena

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"
)

// Random returns the scenario that a seed stands for: one of five limiters in one of nine dialects,
// at 0.1 to 5,000 requests a second, with round trips from 0.2 ms to 300 ms, service times up to
// 30 s, 1 to 500 workers and 200 to 50,000 calls. One provider in four counts rejected requests.
func Random(seed uint64) Scenario {
	r := rand.New(rand.NewPCG(seed, 3))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, r.Float64()) }
	seconds := func(low, high float64) time.Duration { return time.Duration(between(low, high) * float64(time.Second)) }

	rate := between(0.1, 5000)
	s := Scenario{
		Seed: seed, Network: seconds(0.0002, 0.3), Work: seconds(0.0001, 30), Workers: int(between(1, 501)),
		Calls: int(between(200, min(50000, rate*12*3600))), CountsRejected: r.IntN(4) == 0,
	}
	// Left to chance, the limit would bind in few scenarios. Three times in four, make sure it does.
	if r.IntN(4) > 0 {
		s.Work = min(s.Work, time.Duration(250/rate*float64(time.Second)))
		s.Workers = min(500, max(s.Workers, int(2*rate*(s.Network+s.Work).Seconds())+1))
	}

	s.Calls = min(s.Calls, s.Workers*int(12*time.Hour/(s.Network+s.Work))) // Run stops after two days

	window := []time.Duration{1, 2, 5, 10, 15, 30, 60, 60}[r.IntN(8)] * time.Second
	for rate*window.Seconds() < 2 {
		window *= 2
	}
	size := int(rate * window.Seconds())
	// The network reorders requests by up to half a round trip. No client can fill a bucket that is
	// too small to absorb that.
	burst := max(int(rate*between(0.05, 60)), int(min(rate*s.Network.Seconds(), 10))+1)

	kind := ""
	switch r.IntN(6) {
	case 0, 1:
		kind = fmt.Sprintf("bucket %.3g/s burst %d", rate, burst)
		s.Limiter = func() Limiter { return &TokenBucket{PerSecond: rate, Burst: burst} }
	case 2:
		kind = fmt.Sprintf("window %d/%v", size, window)
		s.Limiter = func() Limiter { return &FixedWindow{Limit: size, Window: window} }
	case 3:
		kind = fmt.Sprintf("aligned %d/%v", size, window)
		s.Limiter = func() Limiter { return &FixedWindow{Limit: size, Window: window, Aligned: true} }
	case 4:
		kind = fmt.Sprintf("log %d/%v", size, window)
		s.Limiter = func() Limiter { return &SlidingLog{Limit: size, Window: window} }
	default:
		kind = fmt.Sprintf("counter %d/%v", size, window)
		s.Limiter = func() Limiter { return &SlidingCounter{Limit: size, Window: window} }
	}

	d := dialects[r.IntN(len(dialects))]
	s.Dialect = d.dialect
	s.Name = fmt.Sprintf("%d: %s, %s, %d calls, %d workers, network %v, work %v",
		seed, kind, d.name, s.Calls, s.Workers, s.Network.Round(100*time.Microsecond), s.Work.Round(100*time.Microsecond))
	if s.CountsRejected {
		s.Name += ", counts rejected"
	}
	return s
}

var dialects = []struct {
	name    string
	dialect Dialect
}{
	{"github", GitHub}, {"epoch", Epoch}, {"delta", Delta}, {"structured", Structured}, {"openai", OpenAI},
	{"shopify", Shopify}, {"retry-after", RetryAfter},
	{"429", Bare(http.StatusTooManyRequests)}, {"503", Bare(http.StatusServiceUnavailable)},
}

// Collapsed reports whether a result on a random scenario is unacceptable: a call failed or, on a
// job of 2,000 calls or more, the pace is under 0.75 or there were more than 5 rejections per 100
// calls, beyond one for each worker.
func Collapsed(s Scenario, r Result) bool {
	excused := 100 * float64(s.Workers) / float64(s.Calls)
	return r.Failed > 0 || s.Calls >= 2000 && (r.Pace < 0.75 || r.Rejected-excused > 5)
}
