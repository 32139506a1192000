package fake

import (
	"net/http"
	"strconv"
	"time"
)

// A window allows a number of requests in a span that begins with the first of them.
type window struct {
	limit int
	span  time.Duration
	left  int
	ends  time.Time
}

// take spends one request if there is one, and reports the quota in h.
func (w *window) take(h http.Header) bool {
	if now := time.Now(); !now.Before(w.ends) {
		w.left, w.ends = w.limit, now.Add(w.span)
	}
	ok := w.left > 0
	if ok {
		w.left--
	}
	h.Set("X-RateLimit-Limit", strconv.Itoa(w.limit))
	h.Set("X-RateLimit-Remaining", strconv.Itoa(w.left))
	return ok
}

// wholeSeconds rounds up, as providers do.
func wholeSeconds(d time.Duration) string {
	return strconv.FormatInt(int64((d+time.Second-1)/time.Second), 10)
}
