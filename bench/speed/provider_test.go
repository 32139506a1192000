package speed

import (
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"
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

func newProvider(d dialect) *provider { return &provider{header: headers(d)} }

func (p *provider) RoundTrip(req *http.Request) (*http.Response, error) {
	r, ok := p.replies.Get().(*reply)
	if !ok {
		r = &reply{StatusCode: http.StatusOK, Header: p.header, from: p}
	}
	r.Request, r.Body = req, r
	return &r.Response, nil
}

func (*reply) Read([]byte) (int, error) { return 0, io.EOF }

func (r *reply) Close() error {
	r.from.replies.Put(r)
	return nil
}

// headers returns those of a typical API, with its quota headers added.
func headers(d dialect) http.Header {
	h := http.Header{
		"Date":          {time.Now().UTC().Format(http.TimeFormat)},
		"Content-Type":  {"application/json; charset=utf-8"},
		"Cache-Control": {"private, max-age=60"},
		"Vary":          {"Accept, Authorization"},
		"X-Request-Id":  {"7f3c9a52-1b4e-4d08-a6c1-52e0d9b7f413"},
	}
	for name, value := range d {
		h.Set(name, value)
	}
	return h
}

// A dialect is a provider's quota headers. Their count stands still, so it never runs out, and
// never falls faster than the client spends it.
type dialect map[string]string

var (
	silent dialect
	reset  = strconv.FormatInt(time.Now().Add(50*time.Minute).Unix(), 10)
	plain  = dialect{"X-Ratelimit-Limit": "5000", "X-Ratelimit-Remaining": "4990", "X-Ratelimit-Reset": reset}
	gitHub = dialect{
		"X-Ratelimit-Limit": "5000", "X-Ratelimit-Remaining": "4990", "X-Ratelimit-Reset": reset,
		"X-Ratelimit-Used": "10", "X-Ratelimit-Resource": "core",
	}
	openAI = dialect{
		"X-Ratelimit-Limit-Requests": "5000", "X-Ratelimit-Remaining-Requests": "4990", "X-Ratelimit-Reset-Requests": "50m0s",
		"X-Ratelimit-Limit-Tokens": "2000000", "X-Ratelimit-Remaining-Tokens": "1996000", "X-Ratelimit-Reset-Tokens": "50m0s",
	}
)
