package throttle_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
)

const (
	apiHost = "api.test"
	apiURL  = "https://api.test/items"

	ms = time.Millisecond
)

// eachInBubble runs each row of a table as a subtest in virtual time.
func eachInBubble[Row any](t *testing.T, rows map[string]Row, test func(*testing.T, Row)) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, rows[name]) })
		})
	}
}

var everyAlgorithm = map[string]throttle.Algorithm{
	"token bucket": throttle.TokenBucket, "leaky bucket": throttle.LeakyBucket,
	"fixed window": throttle.FixedWindow, "sliding window": throttle.SlidingWindow,
}

func perSecond(n int) []throttle.Limit { return []throttle.Limit{{N: n, Per: time.Second}} }

// hourly allows n at once, and no more for the length of most tests.
func hourly(n int) []throttle.Limit { return []throttle.Limit{{N: 1, Per: time.Hour, Burst: n}} }

func withRules(rules ...throttle.Rule) throttle.Config { return throttle.Config{Rules: rules} }

func withLimits(limits ...throttle.Limit) throttle.Config {
	return withRules(throttle.Rule{Limits: limits})
}

// An answer is a provider's behaviour. It is called for one request at a time, counting from 0.
type answer func(n int, req *http.Request) (*http.Response, error)

// respond builds a response from header lines such as "Retry-After: 5".
func respond(status int, lines ...string) (*http.Response, error) {
	return &http.Response{StatusCode: status, Header: headerOf(lines), Body: io.NopCloser(strings.NewReader(http.StatusText(status)))}, nil
}

func headerOf(lines []string) http.Header {
	h := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		h.Add(name, strings.TrimSpace(value))
	}
	return h
}

func always(status int, lines ...string) answer {
	return func(int, *http.Request) (*http.Response, error) { return respond(status, lines...) }
}

func failWith(err error) answer {
	return func(int, *http.Request) (*http.Response, error) { return nil, err }
}

// inTurn gives each answer once, and then accepts everything.
func inTurn(answers ...answer) answer {
	return func(n int, req *http.Request) (*http.Response, error) {
		if n < len(answers) {
			return answers[n](n, req)
		}
		return respond(http.StatusOK)
	}
}

func withBody(a answer, body io.ReadCloser) answer {
	return func(n int, req *http.Request) (*http.Response, error) {
		resp, err := a(n, req)
		resp.Body = body
		return resp, err
	}
}

// A spyBody counts its Close calls and, like a connection, then ends a pending Read.
type spyBody struct {
	io.Reader
	closes atomic.Int32
}

func (b *spyBody) Close() error {
	b.closes.Add(1)
	if c, ok := b.Reader.(io.Closer); ok {
		return c.Close()
	}
	return nil
}

func stalledBody() *spyBody {
	r, _ := io.Pipe()
	return &spyBody{Reader: r}
}

type baseFunc func(*http.Request) (*http.Response, error)

func (f baseFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// A world is a Transport in front of an in-memory provider.
type world struct {
	*throttle.Transport
	t       *testing.T
	start   time.Time
	latency time.Duration // of each reply; requests for /hang get none

	mu     sync.Mutex
	answer answer
	seen   []sighting
}

// A sighting is a request as the provider saw it.
type sighting struct {
	at   time.Duration
	path string
	body string
}

func newWorld(t *testing.T, config throttle.Config, answers ...answer) *world {
	t.Helper()
	budget, err := throttle.NewBudget(config)
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, start: time.Now(), answer: inTurn(answers...)}
	w.Transport = &throttle.Transport{Base: baseFunc(w.serve), Budget: budget}
	return w
}

// worldOf returns a world with no configuration, whose provider answers every request with a.
func worldOf(t *testing.T, a answer) *world {
	w := newWorld(t, throttle.Config{})
	w.answer = a
	return w
}

func (w *world) serve(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body)
		req.Body.Close()
	}
	resp, err := w.record(req, string(body))
	if req.URL.Path == "/hang" {
		<-req.Context().Done()
		return nil, req.Context().Err()
	}
	time.Sleep(w.latency)
	return resp, err
}

func (w *world) record(req *http.Request, body string) (*http.Response, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = append(w.seen, sighting{w.now(), req.URL.Path, body})
	return w.answer(len(w.seen)-1, req)
}

func (w *world) now() time.Duration { return time.Since(w.start) }

func (w *world) sightings() []sighting {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.seen)
}

func (w *world) sent() int { return len(w.sightings()) }

// An outcome is what a caller got, and when.
type outcome struct {
	status int
	body   string
	err    error
	at     time.Duration
}

func requestFor(ctx context.Context, method, url string, body io.Reader, lines ...string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		panic(err)
	}
	req.Header = headerOf(lines)
	return req
}

func finish(resp *http.Response, err error) outcome {
	if err != nil {
		return outcome{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return outcome{status: resp.StatusCode, body: string(body), err: err}
}

func (w *world) do(req *http.Request) outcome {
	o := finish(w.RoundTrip(req))
	o.at = w.now()
	return o
}

func (w *world) get(ctx context.Context, url string, lines ...string) outcome {
	return w.do(requestFor(ctx, http.MethodGet, url, nil, lines...))
}

// open returns a response whose body is still unread.
func (w *world) open(ctx context.Context, url string) *http.Response {
	w.t.Helper()
	resp, err := w.RoundTrip(requestFor(ctx, http.MethodGet, url, nil))
	if err != nil {
		w.t.Fatal(err)
	}
	return resp
}

// goGet starts a call, and returns once it is blocked or over.
func (w *world) goGet(ctx context.Context, url string, lines ...string) <-chan outcome {
	return begin(func() outcome { return w.get(ctx, url, lines...) })
}

func (w *world) wait(ctx context.Context) outcome {
	err := w.Budget.Wait(ctx, apiHost)
	return outcome{err: err, at: w.now()}
}

func (w *world) goWait(ctx context.Context) <-chan outcome {
	return begin(func() outcome { return w.wait(ctx) })
}

func begin(call func() outcome) <-chan outcome {
	done := make(chan outcome, 1)
	go func() { done <- call() }()
	synctest.Wait()
	return done
}

// drain spends all that key allows now, up to a thousand, and returns how much that was.
func (w *world) drain(key string) (n int) {
	for n < 1000 && w.Budget.Allow(w.t.Context(), key) {
		n++
	}
	return n
}

func (w *world) update(rules ...throttle.Rule) {
	w.t.Helper()
	if err := w.Budget.Update(rules); err != nil {
		w.t.Fatal(err)
	}
}

// job shares calls out among workers, and returns how long they took.
func job(workers, calls int, call func(i int)) time.Duration {
	start := time.Now()
	var next atomic.Int64
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < calls; i = int(next.Add(1)) - 1 {
				call(i)
			}
		})
	}
	wg.Wait()
	return time.Since(start)
}

// impatient returns a context whose calls go at once or not at all, and are never retried.
func impatient(t *testing.T) context.Context { return throttle.WithMaxWait(t.Context(), 0) }

func expiring(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantBetween[T int | int64 | float64 | time.Duration](t *testing.T, what string, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s: got %v, want %v to %v", what, got, least, most)
	}
}

// wantAt checks that a call ended with no error at the given time, rounding aside.
func wantAt(t *testing.T, what string, o outcome, at time.Duration) {
	t.Helper()
	if o.err != nil || (o.at-at).Abs() > time.Microsecond {
		t.Errorf("%s: ended at %v with error %v, want success at %v", what, o.at, o.err, at)
	}
}

func wantStatus(t *testing.T, o outcome, status int) {
	t.Helper()
	if o.err != nil || o.status != status {
		t.Errorf("got status %d and error %v at %v, want status %d", o.status, o.err, o.at, status)
	}
}

func wantRefusal(t *testing.T, o outcome, cause error) throttle.WaitError {
	t.Helper()
	refusal, ok := errors.AsType[*throttle.WaitError](o.err)
	if !ok || !errors.Is(o.err, cause) {
		t.Fatalf("got status %d and error %v at %v, want a WaitError for %q", o.status, o.err, o.at, cause)
	}
	return *refusal
}

func panicOf(f func()) (value any) {
	defer func() { value = recover() }()
	f()
	return nil
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the first only ages the pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// scaled returns full, or a tenth of it under -short and the race detector.
func scaled(full int) int {
	info, ok := debug.ReadBuildInfo()
	if testing.Short() || ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return full / 10
	}
	return full
}
