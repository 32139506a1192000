package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/throttle/throttle"
)

// providers answer requests in memory, each host with a limit of a different kind.
type providers struct{ http.ServeMux }

func newProviders() *providers {
	p := new(providers)
	p.Handle("code.example/", reportsQuota(200, 10*time.Second))
	p.Handle("maps.example/", rejects(rate.NewLimiter(30, 10)))
	p.Handle("chat.example/", pauses(10))
	p.HandleFunc("search.example/", func(w http.ResponseWriter, _ *http.Request) {
		if rand.N(20) == 0 {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	p.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
	return p
}

func (p *providers) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(20*time.Millisecond + rand.N(60*time.Millisecond))
	w := httptest.NewRecorder()
	p.ServeHTTP(w, req.Clone(req.Context()))
	return w.Result(), nil
}

// reportsQuota allows each API key n requests in each window, and says so in its headers.
func reportsQuota(n int, window time.Duration) http.HandlerFunc {
	var (
		mu    sync.Mutex
		used  map[string]int
		reset time.Time
	)
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if now := time.Now(); !now.Before(reset) {
			used, reset = map[string]int{}, now.Truncate(window).Add(window)
		}
		key := r.Header.Get("X-Api-Key")
		used[key]++
		w.Header().Set("X-RateLimit-Limit", strconv.Itoa(n))
		w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(max(n-used[key], 0)))
		w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(reset.Unix(), 10))
		if used[key] > n {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}
}

// rejects reveals its limit only by a bare 429.
func rejects(limiter *rate.Limiter) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !limiter.Allow() {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}
}

// pauses asks for five seconds of quiet at every nth request, however slowly they come.
func pauses(n int64) http.HandlerFunc {
	var requests atomic.Int64
	return func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1)%n == 0 {
			w.Header().Set("Retry-After", "5")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}
}

// discover stands for a directory of limits, which is out of order for one host.
func discover(_ context.Context, origin string) ([]throttle.Limit, error) {
	switch origin {
	case "https://weather.example":
		return []throttle.Limit{{N: 10, Per: time.Second, Burst: 5}}, nil
	case "https://search.example":
		return nil, errors.New("the directory has no answer")
	}
	return nil, nil
}
