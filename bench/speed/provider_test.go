package speed

import (
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/throttle/throttle/internal/arena"
)

// A provider answers 200 at once, always with the same headers, and allocates nothing.
type provider struct {
	header  http.Header
	replies sync.Pool
}

// A reply is a response and its own empty body. Closing it frees it for another request.
type reply struct {
	http.Response
	from *provider
}

func newProvider(d arena.Dialect) *provider { return &provider{header: headers(d)} }

func (p *provider) RoundTrip(req *http.Request) (*http.Response, error) {
	r, ok := p.replies.Get().(*reply)
	if !ok {
		r = &reply{Response: http.Response{StatusCode: http.StatusOK, Header: p.header}, from: p}
	}
	r.Request, r.Body = req, r
	return &r.Response, nil
}

func (*reply) Read([]byte) (int, error) { return 0, io.EOF }

func (r *reply) Close() error {
	r.from.replies.Put(r)
	return nil
}

// headers returns those of a typical API. Their count stands still, so it never runs out, and never
// falls faster than the client spends it.
func headers(d arena.Dialect) http.Header {
	now := time.Now()
	h := http.Header{
		"Date":          {now.UTC().Format(http.TimeFormat)},
		"Content-Type":  {"application/json; charset=utf-8"},
		"Cache-Control": {"private, max-age=60"},
		"Vary":          {"Accept, Authorization"},
		"X-Request-Id":  {"7f3c9a52-1b4e-4d08-a6c1-52e0d9b7f413"},
	}
	d(h, arena.Verdict{OK: true, Limit: 5000, Remaining: 4990, Window: time.Hour, Reset: 50 * time.Minute}, now)
	return h
}

// silent reports no quota.
var silent = arena.Bare(http.StatusTooManyRequests)

// openAI reports requests and tokens together, as the real one does.
func openAI(h http.Header, v arena.Verdict, now time.Time) int {
	arena.OpenAI(h, v, now)
	return arena.OpenAITokens(h, inTokens(v), now)
}

func anthropic(h http.Header, v arena.Verdict, now time.Time) int {
	for unit, v := range map[string]arena.Verdict{"Requests": v, "Tokens": inTokens(v)} {
		prefix := "Anthropic-Ratelimit-" + unit
		h.Set(prefix+"-Limit", strconv.Itoa(v.Limit))
		h.Set(prefix+"-Remaining", strconv.Itoa(v.Remaining))
		h.Set(prefix+"-Reset", now.Add(v.Reset).UTC().Format(time.RFC3339))
	}
	return http.StatusTooManyRequests
}

func discord(h http.Header, v arena.Verdict, now time.Time) int {
	h.Set("X-Ratelimit-Bucket", "41f9cd5d28af77da04563bcb1d67fdfd")
	h.Set("X-Ratelimit-Reset-After", strconv.FormatFloat(v.Reset.Seconds(), 'f', 3, 64))
	return arena.Epoch(h, v, now)
}

func inTokens(v arena.Verdict) arena.Verdict {
	const each = 400
	v.Limit, v.Remaining = each*v.Limit, each*v.Remaining
	return v
}
