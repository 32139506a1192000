// Package fake runs local stand-ins for rate-limited providers. They keep the real ones' rules and
// headers, with windows of seconds in place of minutes and hours.
package fake

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

// latency stands in for the network and the provider's work.
const latency = 20 * time.Millisecond

// A Server listens on loopback, and counts what it is sent.
type Server struct {
	*httptest.Server

	mu                 sync.Mutex // handlers run under it, so it guards each provider's state too
	requests, rejected int
}

// A reply is a handler's answer.
type reply struct {
	status int
	body   any           // a string is sent as it is, and anything else as JSON
	delay  time.Duration // beyond the usual latency
}

type object = map[string]any

func (s *Server) start(handle func(*http.Request, http.Header) reply) {
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		s.mu.Lock()
		r := handle(req, w.Header())
		s.requests++
		if r.status == http.StatusTooManyRequests || r.status == http.StatusForbidden {
			s.rejected++
		}
		s.mu.Unlock()

		time.Sleep(latency + r.delay)
		if text, ok := r.body.(string); ok {
			w.WriteHeader(r.status)
			_, _ = w.Write([]byte(text))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(r.status)
		_ = json.NewEncoder(w).Encode(r.body)
	}))
}

// Host returns the server's address and port.
func (s *Server) Host() string { return s.Listener.Addr().String() }

// Requests returns how many requests have come.
func (s *Server) Requests() int { return s.read(&s.requests) }

// Rejected returns how many of them were turned away with a 429 or a 403.
func (s *Server) Rejected() int { return s.read(&s.rejected) }

func (s *Server) read(count *int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *count
}
