package field

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/chance"
)

const (
	narrowRoute = "/search/"
	brokenRoute = "/reports/"
	costQuery   = "tokens="

	busyTenant = 0.3 // the share of the calls that each of two tenants makes
	ids        = 1e6
	patience   = 30 * 24 * time.Hour // ends a client that hangs
)

// The groups in which calls are scored.
const (
	limitedCalls = iota // those that draw on a busy counter
	bystanders
	doomedCalls // which are not scored
	groups
)

// An outcome is what one client got from one world.
type outcome struct {
	took     time.Duration
	rejected int
	groups   [groups]group
}

type group struct {
	calls     int
	latencies []time.Duration // of the calls that ended in a 200
}

// A program sends a world's traffic.
type program struct {
	*World
	processes []http.RoundTripper

	mu sync.Mutex
	outcome
}

// A call is one request, and the group in which it is scored.
type call struct {
	*http.Request
	group int
	luck  dice // its delays and jitter
}

// play sends w's traffic through c.
func play(t *testing.T, w World, oracle bool, c Client) outcome {
	p := &program{World: &w}
	synctest.Test(t, func(t *testing.T) {
		// Virtual time starts on a round second of the year 2000, which no real program does.
		time.Sleep(27*365*24*time.Hour + time.Duration(w.Seed%9973+1)*1371*time.Millisecond)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()

		provider := newServer(&w, oracle)
		for range max(1, w.Processes) {
			p.processes = append(p.processes, c(provider, w))
		}
		if w.IsJob() {
			p.work(ctx)
		} else {
			p.serve(ctx)
		}
		p.rejected = provider.rejected
	})
	return p.outcome
}

// work runs a job.
func (p *program) work(ctx context.Context) {
	batches := max(1, p.Batches)
	size := p.Calls / batches
	for batch := range batches {
		start := time.Now()
		var workers sync.WaitGroup
		var claimed atomic.Int64
		for i := range p.Workers {
			r := newDice(p.Seed, uint64(workerStreams+i))
			workers.Go(func() {
				time.Sleep(time.Duration(i)) // so that they start in order
				for n := int(claimed.Add(1)); n <= size; n = int(claimed.Add(1)) {
					p.send(ctx, i, p.draw(r, batch*size+n))
				}
			})
		}
		workers.Wait()
		p.took += time.Since(start)
		time.Sleep(p.Rest)
	}
}

// serve runs a service.
func (p *program) serve(ctx context.Context) {
	start, r := time.Now(), newDice(p.Seed, arrivalStream)
	var calls sync.WaitGroup
	for i := range p.Calls {
		time.Sleep(r.gap(p.demand(time.Since(start))))
		c := p.draw(r, i)
		calls.Go(func() {
			if p.Patient {
				p.send(ctx, i, c)
				return
			}
			ctx, cancel := context.WithTimeout(ctx, p.Deadline)
			defer cancel()
			p.send(ctx, i, c)
		})
	}
	calls.Wait()
}

// demand returns a service's calls a second.
func (w *World) demand(at time.Duration) float64 {
	const swings = 14
	rate := w.Load * w.rate() / w.limited()
	if w.Bursty {
		rate *= pickBy(uint64(at/(w.span()/swings)), 1.75, 0.25)
	}
	return rate
}

// draw makes up the nth call.
func (w *World) draw(r dice, n int) call {
	u := &url.URL{Scheme: "https", Host: "api.test", Path: "/items"}
	c := call{Request: &http.Request{Method: http.MethodGet, URL: u, Host: u.Host, Header: http.Header{}}}
	c.luck = newDice(w.Seed, callStreams+uint64(n))
	if w.OneURL {
		return c
	}

	u.Path = fmt.Sprintf(pick(r, "/items/%d", "/users/u%d/orders", "/items/%d/notes"), r.IntN(ids))
	if r.Float64() < w.Narrow {
		u.Path, u.RawQuery = narrowRoute+"items", fmt.Sprint("q=", r.IntN(ids))
	} else if w.Narrow > 0 {
		c.group = bystanders
	}

	tenant := 0
	if w.Tenants > 0 {
		tenant = int(r.Float64() / busyTenant)
	}
	if tenant >= 2 {
		tenant, c.group = 2+r.IntN(w.Tenants), bystanders
	}
	c.Header.Set("Authorization", fmt.Sprint("Bearer key-", tenant))

	if w.Broken > 0 && r.Float64() < w.Broken {
		u.Path, u.RawQuery, c.group = fmt.Sprint(brokenRoute, r.IntN(ids)), "", doomedCalls
	}
	if w.Cost > 0 {
		u.RawQuery = fmt.Sprint(costQuery, w.costOfCall(n))
	}
	return c
}

// costOfCall is the same whichever worker makes the call, so that the oracle has the same job. It
// is never so high that the call could not succeed.
func (w *World) costOfCall(n int) int {
	cost := w.Cost * newDice(w.Seed, costStreams+uint64(n)).ExpFloat64()
	return int(min(w.Limit.N/2, math.Ceil(cost)))
}

// costOf returns the units that a request spends.
func costOf(req *http.Request) float64 {
	text, found := strings.CutPrefix(req.URL.RawQuery, costQuery)
	if !found {
		return 1
	}
	cost, _ := strconv.ParseFloat(text, 64) // draw wrote it
	return cost
}

// send makes a call from one of the processes, and records how it went.
func (p *program) send(ctx context.Context, caller int, c call) {
	ctx = chance.With(ctx, c.luck.Rand)
	if p.Priced {
		ctx = throttle.WithCost(ctx, int(costOf(c.Request)))
	}
	start := time.Now()
	ok := Succeeds(p.processes[caller%len(p.processes)], c.WithContext(ctx))

	p.mu.Lock()
	defer p.mu.Unlock()
	g := &p.groups[c.group]
	g.calls++
	if ok {
		g.latencies = append(g.latencies, time.Since(start))
	}
}

// Succeeds sends a request, and reports whether it got the whole of a 200.
func Succeeds(rt http.RoundTripper, req *http.Request) bool {
	resp, err := rt.RoundTrip(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}
