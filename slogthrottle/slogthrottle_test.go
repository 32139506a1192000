package slogthrottle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/throttle/throttle"
)

// lines returns what the hooks log while f runs in a bubble.
func lines(t *testing.T, f func(*testing.T, throttle.Hooks)) []string {
	var out strings.Builder
	synctest.Test(t, func(t *testing.T) { f(t, Hooks(slog.New(slog.NewTextHandler(&out, nil)))) })
	return slices.Collect(strings.Lines(out.String()))
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, strings.Contains) {
		t.Errorf("got\n%swant lines with %q", strings.Join(got, ""), want)
	}
}

func TestManyCallersShareOneLine(t *testing.T) {
	for _, tt := range []struct {
		name   string
		status int
		header http.Header
		want   string
	}{
		{"a short pause", 429, http.Header{"Retry-After": {"2"}}, `level=WARN msg="throttle: paused by the provider"`},
		{"a long pause", 429, http.Header{"Retry-After": {"600"}}, "reason=pause wait=10m0s status=429"},
		{"a spent quota", 200, http.Header{
			"X-Ratelimit-Limit": {"5000"}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"600"},
		}, `level=WARN msg="throttle: quota is spent"`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got := lines(t, func(t *testing.T, hooks throttle.Hooks) {
				// Ten requests are in flight when the provider closes, and hundreds come later.
				var sent atomic.Int32
				provider := httpmock.NewMockTransport()
				provider.RegisterNoResponder(func(*http.Request) (*http.Response, error) {
					n := sent.Add(1)
					if n <= 20 || n > 30 {
						return httpmock.NewStringResponse(200, ""), nil
					}
					time.Sleep(time.Duration(n) * time.Millisecond)
					return &http.Response{StatusCode: tt.status, Header: tt.header, Body: http.NoBody}, nil
				})
				transport := &throttle.Transport{Base: provider}
				hooks.Learn = nil
				transport.Observe(hooks)
				for _, callers := range []int{20, 10, 500} {
					for range callers {
						go func() {
							req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://a.test/", nil)
							req.Header.Set("Authorization", "token")
							_, _ = transport.RoundTrip(req)
						}()
					}
					time.Sleep(500 * time.Millisecond)
				}
			})
			expect(t, got, tt.want)
		})
	}
}

func TestLines(t *testing.T) {
	ctx := context.Background()
	on := func(key, reason string, wait time.Duration) throttle.Event {
		return throttle.Event{Host: "a.test", Key: key, Reason: reason, Wait: wait}
	}
	for _, tt := range []struct {
		name string
		play func(throttle.Hooks)
		want []string
	}{
		{"short waits and Allow are silent", func(h throttle.Hooks) {
			h.WaitStart(ctx, on("k", "limit", 900*time.Millisecond))
			h.WaitStart(ctx, on("k", "probe", 2*time.Second))
			h.Refuse(ctx, on("k", "limit", time.Hour))
		}, nil},
		{"a wait for a slot has no known length", func(h throttle.Hooks) {
			h.WaitStart(ctx, on("k", "in-flight", 0))
		}, []string{`level=INFO msg="throttle: requests are waiting"`}},
		{"short pauses get a line a minute", func(h throttle.Hooks) {
			for range 120 {
				h.Reject(ctx, on("k", "pause", time.Second))
				time.Sleep(time.Second)
			}
		}, []string{"paused", "paused"}},
		{"each long pause gets a line", func(h throttle.Hooks) {
			for range 2 {
				h.Reject(ctx, on("k", "pause", 20*time.Second))
				time.Sleep(20 * time.Second)
			}
		}, []string{"paused", "paused"}},
		{"a short pause hides no long sleep", func(h throttle.Hooks) {
			h.Reject(ctx, on("k", "pause", 50*time.Millisecond))
			h.Retry(ctx, on("k", "throttle", time.Hour))
			h.WaitStart(ctx, on("k", "quota", time.Hour))
		}, []string{"wait=50ms", "wait=1h"}},
		{"a queue hides no pause, and one tenant no other", func(h throttle.Hooks) {
			h.WaitStart(ctx, on("one", "learned", time.Hour))
			h.Reject(ctx, on("one", "pause", time.Hour))
			h.Reject(ctx, on("two", "pause", time.Hour))
		}, []string{"waiting", "key=one reason=pause", "key=two reason=pause"}},
		{"repeated news is told once", func(h throttle.Hooks) {
			for i := range 100 {
				h.Retry(ctx, on("k", "fault", time.Second))
				h.Refuse(ctx, throttle.Event{Key: "k", Err: throttle.ErrQueueFull})
				h.Learn(ctx, throttle.Event{Key: "k", Rate: 2.5})
				h.Error(ctx, throttle.Event{Host: fmt.Sprint(i), Reason: "store", Err: errors.New("down")})
			}
		}, []string{"after a fault", `error="the queue is full"`, "rate=2.5 concurrency=0", "store failed"}},
		{"odd names stay in their field", func(h throttle.Hooks) {
			h.Reject(ctx, on("a\nlevel=ERROR \xff"+strings.Repeat("x", 1e4), "pause", time.Second))
		}, []string{"key=\"a\\nlevel=ERROR \uFFFD" + strings.Repeat("x", 280) + "…\" reason"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			expect(t, lines(t, func(_ *testing.T, h throttle.Hooks) { tt.play(h) }), tt.want...)
		})
	}
}

func TestMemoryAndLinesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q quiet
		for minute := range 3 {
			var written atomic.Int32
			var wg sync.WaitGroup
			for worker := range 4 {
				wg.Go(func() {
					for i := range 2500 {
						if q.due(refused, fmt.Sprint(minute, worker, i), 0) {
							written.Add(1)
						}
					}
				})
			}
			wg.Wait()
			if written.Load() != maxTopics+1 || len(q.topics) != maxTopics+1 {
				t.Fatalf("minute %d: %d lines and %d topics, want %d", minute, written.Load(), len(q.topics), maxTopics+1)
			}
			time.Sleep(time.Minute)
		}
	})
}
