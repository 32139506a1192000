// Package arena races HTTP clients against simulated rate-limited APIs in virtual time.
//
// A client is told nothing about the limit. It is scored against an oracle: the same
// workers on a server that holds each request until the limit admits it.
package arena

import (
	"cmp"
	"context"
	"io"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A Scenario is one job: Workers goroutines make Calls GET requests to one provider.
type Scenario struct {
	Name    string
	Limiter func() Limiter
	Dialect Dialect

	Calls, Workers int
	Processes      int           // independent clients that split the workers; 0 means one
	Batches        int           // equal parts of the job, with Rest between them; 0 means one
	Rest           time.Duration // idle time, which is not scored
	Network        time.Duration // mean round trip
	Work           time.Duration // mean time that the provider spends on an admitted request
	Skew           time.Duration // how far the provider's clock is ahead
	MaxInFlight    int           // the provider rejects requests beyond this many at once; 0 means no cap
	Faults         float64       // share of admitted requests that end in a 503
	CountsRejected bool          // a rejected request spends quota too
	Seed           uint64

	Path   string    // "" means /items
	Beside *Scenario // a job that runs at the same time, on another path and quota of the same host

	// Trace, if set, hears of each request as the provider decides on it.
	Trace func(at time.Duration, accepted bool)

	Goal Goal
}

// A Goal is what a scenario asks of a client, beside failing no call.
type Goal struct {
	Pace     float64 // at least
	Rejected float64 // at most
}

// A Client wraps a base transport in the throttling under test.
type Client struct {
	Name string
	Wrap func(base http.RoundTripper) http.RoundTripper
}

// A Result scores one client on one scenario.
type Result struct {
	Pace     float64 // the oracle's time divided by the client's
	Rejected float64 // rate-limit rejections received per 100 calls
	Failed   float64 // calls that did not end in a 200, per 100 calls
}

// Meets reports whether r reaches g with no failed call.
func (r Result) Meets(g Goal) bool {
	return r.Failed == 0 && r.Pace >= g.Pace && r.Rejected <= g.Rejected
}

// Run scores c on s. With a job beside it, the pace is the slower of the two.
func Run(t *testing.T, s Scenario, c Client) Result {
	untraced := s
	untraced.Trace = nil
	best, _ := play(t, untraced, true, func(base http.RoundTripper) http.RoundTripper { return base })
	took, result := play(t, s, false, c.Wrap)
	result.Pace = math.Inf(1)
	for i := range took {
		result.Pace = min(result.Pace, best[i].Seconds()/took[i].Seconds())
	}
	return result
}

// play returns how long each of the scenario's jobs took.
func play(t *testing.T, s Scenario, oracle bool, wrap func(http.RoundTripper) http.RoundTripper) (took []time.Duration, r Result) {
	synctest.Test(t, func(t *testing.T) {
		// Virtual time starts on a round second, which no real job does.
		time.Sleep(27*365*24*time.Hour + time.Duration(s.Seed%997+1)*1370*time.Millisecond)
		ctx, cancel := context.WithCancel(t.Context())
		defer time.AfterFunc(48*time.Hour, cancel).Stop() // ends a client that hangs

		jobs, server := s.jobs(), site{}
		for _, job := range jobs {
			server[job.Path] = newProvider(job, oracle)
		}
		clients := make([]*http.Client, max(1, s.Processes))
		for i := range clients {
			clients[i] = &http.Client{Transport: wrap(server)}
		}

		var failed atomic.Int64
		var group sync.WaitGroup
		took = make([]time.Duration, len(jobs))
		for i, job := range jobs {
			group.Go(func() {
				batches := max(1, job.Batches)
				for range batches {
					start := time.Now()
					failed.Add(batch(ctx, clients, job, job.Calls/batches))
					took[i] += time.Since(start)
					time.Sleep(job.Rest)
				}
			})
		}
		group.Wait()

		var calls, rejected int
		for _, job := range jobs {
			calls += job.Calls
			rejected += server[job.Path].rejected
		}
		r.Rejected = 100 * float64(rejected) / float64(calls)
		r.Failed = 100 * float64(failed.Load()) / float64(calls)
	})
	return took, r
}

func (s Scenario) jobs() []Scenario {
	s.Path = cmp.Or(s.Path, "/items")
	if s.Beside == nil {
		return []Scenario{s}
	}
	other := *s.Beside
	other.Seed = s.Seed + 1000
	return []Scenario{s, other}
}

// batch makes the calls and returns how many failed.
func batch(ctx context.Context, clients []*http.Client, job Scenario, calls int) int64 {
	var claimed, failed atomic.Int64
	var group sync.WaitGroup
	for i := range job.Workers {
		group.Go(func() {
			for claimed.Add(1) <= int64(calls) {
				if !call(ctx, clients[i%len(clients)], job.Path) {
					failed.Add(1)
				}
			}
		})
	}
	group.Wait()
	return failed.Load()
}

func call(ctx context.Context, client *http.Client, path string) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://api.test"+path, nil)
	if err != nil {
		return false
	}
	resp, err := client.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}
