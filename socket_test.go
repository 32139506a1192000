package throttle_test

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/throttle/throttle"
)

// A loopback is a real server, and a client for it that counts what passes between them.
type loopback struct {
	*httptest.Server
	base                      *http.Transport
	attempts, requests, conns atomic.Int32
}

// newLoopback starts a server that gives its first request to first, and accepts the rest.
// The protocol is "http", "https" or "h2".
func newLoopback(t *testing.T, protocol string, first http.HandlerFunc, setUp ...func(*httptest.Server)) *loopback {
	l := &loopback{}
	l.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if l.requests.Add(1) == 1 && first != nil {
			first(w, r)
		}
	}))
	l.Config.ErrorLog = log.New(io.Discard, "", 0)
	l.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context { l.conns.Add(1); return ctx }
	l.EnableHTTP2 = protocol == "h2"
	for _, f := range setUp {
		f(l.Server)
	}
	if protocol == "http" {
		l.Start()
	} else {
		l.StartTLS()
	}
	t.Cleanup(l.Close)
	l.base = l.Client().Transport.(*http.Transport)
	return l
}

func (l *loopback) call(t *testing.T, method string) outcome {
	transport := &throttle.Transport{Retry: fixedBackoff(ms), Base: baseFunc(func(r *http.Request) (*http.Response, error) {
		l.attempts.Add(1)
		return l.base.RoundTrip(r)
	})}
	return finish(transport.RoundTrip(requestFor(t.Context(), method, l.URL, strings.NewReader("data"))))
}

// breakOff sends the start of a response, and drops the connection. With no start it resets it.
func breakOff(start string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(err)
		}
		defer conn.Close()
		if _, _ = io.WriteString(conn, start); start == "" {
			_ = conn.(*net.TCPConn).SetLinger(0)
		}
	}
}

// goAway has the first HTTP/2 connection take a request, announce that it has taken streams up to
// last, and close. Later connections are served as usual.
func goAway(last byte, taken *atomic.Int32) func(*httptest.Server) {
	const preface, frameHeader, data, endStream = 24, 9, 0, 1
	return func(s *httptest.Server) {
		s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){}
		s.TLS = &tls.Config{NextProtos: []string{"h2"}}
		var used atomic.Bool
		s.TLS.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
			config := s.TLS.Clone()
			if used.Swap(true) {
				config.NextProtos = []string{"http/1.1"}
			}
			return config, nil
		}
		s.Config.TLSNextProto["h2"] = func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			_, _ = conn.Write([]byte{0, 0, 0, 4, 0, 0, 0, 0, 0}) // SETTINGS
			_, err := io.CopyN(io.Discard, conn, preface)
			for h := make([]byte, frameHeader); err == nil && (h[3] != data || h[4]&endStream == 0); {
				if _, err = io.ReadFull(conn, h); err == nil {
					_, err = io.CopyN(io.Discard, conn, int64(h[1])<<8|int64(h[2]))
				}
			}
			taken.Add(int32(last))
			_, _ = conn.Write([]byte{0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, last, 0, 0, 0, 0}) // GOAWAY
			_ = conn.CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
		}
	}
}

func TestBrokenConnectionIsRetriedOnlyWhenSafe(t *testing.T) {
	const half = "\r\nContent-Length: 100\r\n\r\nhalf"
	for name, tt := range map[string]struct {
		protocol  string
		first     http.HandlerFunc
		put, post bool // whether each is repeated
	}{
		"a reset":               {"http", breakOff(""), true, false},
		"half a header":         {"http", breakOff("HTTP/1.1 200 OK\r\nContent-"), true, false},
		"half a 200's body":     {"http", breakOff("HTTP/1.1 200 OK" + half), false, false},
		"half a 429's body":     {"http", breakOff("HTTP/1.1 429 Slow" + half), true, true},
		"half a 500's body":     {"http", breakOff("HTTP/1.1 500 Oops" + half), true, false},
		"a reset HTTP/2 stream": {"h2", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, true, false},
	} {
		for method, repeated := range map[string]bool{"PUT": tt.put, "POST": tt.post} {
			t.Run(name+"/"+method, func(t *testing.T) {
				l := newLoopback(t, tt.protocol, tt.first)
				got := l.call(t, method)
				wantEqual(t, "repeated", l.requests.Load() > 1, repeated)
				wantEqual(t, "succeeded", got.err == nil, repeated)
			})
		}
	}
}

func TestGoAwayIsRetriedOnlyWhenSafe(t *testing.T) {
	for name, tt := range map[string]struct {
		method     string
		lastStream byte
		applied    int32
		succeeds   bool
	}{
		"a POST that was not taken": {"POST", 0, 1, true},
		"a POST that was taken":     {"POST", 1, 1, false},
		"a PUT that was taken":      {"PUT", 1, 2, true},
	} {
		t.Run(name, func(t *testing.T) {
			var taken atomic.Int32
			l := newLoopback(t, "h2", nil, goAway(tt.lastStream, &taken))
			got := l.call(t, tt.method)
			wantEqual(t, "succeeded", got.err == nil, tt.succeeds)
			wantEqual(t, "times applied", taken.Load()+l.requests.Load(), tt.applied)
		})
	}
}

func TestLastingTLSErrorIsNotRetried(t *testing.T) {
	for name, tt := range map[string]struct {
		protocol string
		spoil    func(*loopback)
	}{
		"an unknown authority": {"https", func(l *loopback) { l.base.TLSClientConfig.RootCAs = nil }},
		"the wrong name":       {"https", func(l *loopback) { l.base.TLSClientConfig.ServerName = "other.test" }},
		"no common version": {"https", func(l *loopback) {
			l.base.TLSClientConfig.MinVersion, l.base.TLSClientConfig.MaxVersion = tls.VersionTLS10, tls.VersionTLS10
		}},
		"a server without TLS": {"http", func(l *loopback) { l.URL = strings.Replace(l.URL, "http", "https", 1) }},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoopback(t, tt.protocol, nil)
			tt.spoil(l)
			wantEqual(t, "failed", l.call(t, "PUT").err != nil, true)
			wantEqual(t, "attempts", l.attempts.Load(), 1)
		})
	}
}

func TestRetryReusesItsConnection(t *testing.T) {
	for _, protocol := range []string{"http", "https", "h2"} {
		for _, status := range []int{429, 500} {
			t.Run(protocol+"/"+http.StatusText(status), func(t *testing.T) {
				l := newLoopback(t, protocol, func(w http.ResponseWriter, _ *http.Request) {
					http.Error(w, strings.Repeat("x", 100<<10), status)
				})
				wantStatus(t, l.call(t, "PUT"), 200)
				wantEqual(t, "connections", l.conns.Load(), 1)
			})
		}
	}
}
