package arena

import (
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

// A site is one host, with a provider for each path.
type site map[string]*provider

func (s site) RoundTrip(req *http.Request) (*http.Response, error) {
	return s[req.URL.Path].RoundTrip(req)
}

// provider is a scenario's server, reached as an http.RoundTripper.
type provider struct {
	Scenario
	oracle bool          // hold each request until it fits, in place of rejecting it
	door   chan struct{} // serialises the limiter; unlike a mutex, it lets virtual time pass
	slots  chan struct{}
	limits Limiter
	start  time.Time

	mu       sync.Mutex
	random   *rand.Rand
	rejected int
}

func newProvider(s Scenario, oracle bool) *provider {
	slots := s.MaxInFlight
	if slots == 0 {
		slots = 1 << 30
	}
	return &provider{
		Scenario: s, oracle: oracle, limits: s.Limiter(), start: time.Now(),
		door: make(chan struct{}, 1), slots: make(chan struct{}, slots),
		random: rand.New(rand.NewPCG(s.Seed, 1)),
	}
}

func (p *provider) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	time.Sleep(p.jitter(p.Network / 2))
	header := http.Header{}
	status := p.serve(header)
	header.Set("Date", time.Now().Add(p.Skew).UTC().Format(http.TimeFormat))
	time.Sleep(p.jitter(p.Network / 2))
	return &http.Response{
		StatusCode: status, Status: http.StatusText(status), Header: header,
		Body: io.NopCloser(strings.NewReader("{}")), ContentLength: 2, Request: req,
	}, nil
}

func (p *provider) serve(header http.Header) int {
	if !p.enter() {
		return p.reject(p.Dialect(header, Verdict{RetryIn: time.Second}, time.Now().Add(p.Skew)))
	}
	defer func() { <-p.slots }()

	verdict := p.take()
	rejection := p.Dialect(header, verdict, time.Now().Add(p.Skew))
	if !verdict.OK {
		return p.reject(rejection)
	}
	p.trace(true)
	time.Sleep(p.jitter(p.Work))
	if !p.oracle && p.chance() < p.Faults {
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}

func (p *provider) enter() bool {
	if p.oracle {
		p.slots <- struct{}{}
		return true
	}
	select {
	case p.slots <- struct{}{}:
		return true
	default:
		return false
	}
}

func (p *provider) take() Verdict {
	p.door <- struct{}{}
	defer func() { <-p.door }()
	for {
		verdict := p.limits.Take(time.Now().Add(p.Skew))
		if verdict.OK || !p.oracle {
			if c, ok := p.limits.(charger); ok && p.CountsRejected && !verdict.OK {
				c.charge(time.Now().Add(p.Skew))
			}
			return verdict
		}
		time.Sleep(max(verdict.RetryIn, time.Microsecond))
	}
}

func (p *provider) trace(accepted bool) {
	if p.Trace != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.Trace(time.Since(p.start), accepted)
	}
}

func (p *provider) reject(status int) int {
	p.trace(false)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rejected++
	return status
}

func (p *provider) chance() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.random.Float64()
}

// jitter spreads d evenly over half to one and a half of itself, so requests overtake each other.
func (p *provider) jitter(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (0.5 + p.chance()))
}
