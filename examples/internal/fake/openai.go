package fake

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// NewOpenAI starts an OpenAI with two quotas, each a bucket that fills in a second. A call costs
// one request, and a token for each word of its input.
func NewOpenAI(requestsPerSecond, tokensPerSecond int) *Server {
	requests := rate.NewLimiter(rate.Limit(requestsPerSecond), requestsPerSecond)
	tokens := rate.NewLimiter(rate.Limit(tokensPerSecond), tokensPerSecond)
	s := new(Server)
	s.start(func(req *http.Request, h http.Header) reply {
		var call struct{ Input string }
		if err := json.NewDecoder(req.Body).Decode(&call); err != nil {
			return reply{status: http.StatusBadRequest, body: object{"error": object{"message": err.Error()}}}
		}
		now, cost := time.Now(), len(strings.Fields(call.Input))
		ok := requests.AllowN(now, 1) && tokens.AllowN(now, cost)
		reportBucket(h, "Requests", requests, now)
		reportBucket(h, "Tokens", tokens, now)
		if !ok {
			return reply{status: http.StatusTooManyRequests, body: object{"error": object{"code": "rate_limit_exceeded"}}}
		}
		return reply{status: http.StatusOK, body: object{"usage": object{"total_tokens": cost}}}
	})
	return s
}

func reportBucket(h http.Header, unit string, bucket *rate.Limiter, now time.Time) {
	left := bucket.TokensAt(now)
	untilFull := time.Duration((float64(bucket.Burst()) - left) / float64(bucket.Limit()) * float64(time.Second))
	h.Set("X-RateLimit-Limit-"+unit, strconv.Itoa(bucket.Burst()))
	h.Set("X-RateLimit-Remaining-"+unit, strconv.Itoa(int(left)))
	h.Set("X-RateLimit-Reset-"+unit, untilFull.Round(time.Millisecond).String())
}
