package interop

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/profile"
)

// A provider is a local API that keeps count of what it applied and what it turned away.
type provider struct {
	*httptest.Server
	base http.RoundTripper // that reaches it; nil is the default one

	mu       sync.Mutex // held while a handler runs
	applied  map[string]int
	rejected int
}

// latency lets requests overlap, as they do over a network.
const latency = 10 * time.Millisecond

type handler func(*provider, http.ResponseWriter, *http.Request)

func newProvider(t *testing.T, handle handler) *provider {
	p := &provider{applied: map[string]int{}}
	p.Server = httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(latency)
		p.mu.Lock()
		defer p.mu.Unlock()
		handle(p, w, r)
	}))
	return p
}

func startProvider(t *testing.T, handle handler) *provider {
	p := newProvider(t, handle)
	p.Start()
	return p
}

// startMemoryProvider speaks HTTP in memory, under any host name, so that a job whose timing matters
// can run in testing/synctest.
func startMemoryProvider(t *testing.T, handle handler) *provider {
	p := newProvider(t, handle)
	p.base = p.Client().Transport
	return p
}

// transport assigns to the provider's address the profile that its real host has built in.
func (p *provider) transport(t *testing.T, realHost string) *throttle.Transport {
	t.Helper()
	budget, err := throttle.NewBudget(throttle.Config{
		Profiles: map[string]*profile.Profile{strings.TrimPrefix(p.URL, "http://"): profile.Builtin()[realHost]},
	})
	if err != nil {
		t.Fatal(err)
	}
	return &throttle.Transport{Base: p.base, Budget: budget}
}

func (p *provider) reject(w http.ResponseWriter, status int, body string) {
	p.rejected++
	reply(w, status, body)
}

func reply(w http.ResponseWriter, status int, json string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, json)
}

// checkAppliedOnce checks that n different things were done, and none of them twice.
func (p *provider) checkAppliedOnce(t *testing.T, n int) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	t.Logf("%d applied, %d rejected", len(p.applied), p.rejected)
	if len(p.applied) != n {
		t.Errorf("%d calls were applied, want %d", len(p.applied), n)
	}
	for name, times := range p.applied {
		if times != 1 {
			t.Errorf("%q was applied %d times", name, times)
		}
	}
}

func (p *provider) rejections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rejected
}

func (p *provider) checkNoRejection(t *testing.T) {
	t.Helper()
	if n := p.rejections(); n > 0 {
		t.Errorf("%d requests were rejected, want none", n)
	}
}

// A window allows size requests, and starts afresh with the first request after its end.
type window struct {
	size   int
	length time.Duration
	used   int
	end    time.Time
}

func (w *window) take() bool {
	if now := time.Now(); !now.Before(w.end) {
		w.used, w.end = 0, now.Add(w.length)
	}
	if w.used == w.size {
		return false
	}
	w.used++
	return true
}

func (w *window) secondsLeft() string {
	return strconv.Itoa(int(math.Ceil(max(0, time.Until(w.end).Seconds()))))
}

// admit counts a request against a window that it reports in the IETF's RateLimit fields, and
// turns the request away if it does not fit.
func (p *provider) admit(w http.ResponseWriter, quota *window) bool {
	ok := quota.take()
	w.Header().Set("RateLimit-Policy", fmt.Sprintf(`"default";q=%d;w=%.0f`, quota.size, quota.length.Seconds()))
	w.Header().Set("RateLimit", fmt.Sprintf(`"default";r=%d;t=%s`, quota.size-quota.used, quota.secondsLeft()))
	if !ok {
		w.Header().Set("Retry-After", quota.secondsLeft())
		p.reject(w, http.StatusTooManyRequests, `{}`)
	}
	return ok
}

// startNotesAPI starts a provider with a reported quota. Each request's body is one write.
func startNotesAPI(t *testing.T, quota window) *provider {
	return startMemoryProvider(t, func(p *provider, w http.ResponseWriter, r *http.Request) {
		if p.admit(w, &quota) {
			p.applied[readBody(r)]++
		}
	})
}

func readBody(r *http.Request) string {
	body, _ := io.ReadAll(r.Body) // one that is cut short shows as the wrong write
	return string(body)
}
