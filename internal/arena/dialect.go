package arena

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"
)

// A Dialect writes a verdict into response headers, by the provider's clock,
// and returns the status with which that provider rejects a request.
type Dialect func(h http.Header, v Verdict, now time.Time) (rejection int)

// GitHub reports an epoch reset and rejects with 403, without Retry-After.
func GitHub(h http.Header, v Verdict, now time.Time) int {
	Epoch(h, v, now)
	h.Del("Retry-After")
	h.Set("X-Ratelimit-Used", strconv.Itoa(v.Limit-v.Remaining))
	h.Set("X-Ratelimit-Resource", "core")
	return http.StatusForbidden
}

// Epoch is the common X-RateLimit triple, its reset in Unix seconds.
func Epoch(h http.Header, v Verdict, now time.Time) int {
	h.Set("X-Ratelimit-Limit", strconv.Itoa(v.Limit))
	h.Set("X-Ratelimit-Remaining", strconv.Itoa(v.Remaining))
	h.Set("X-Ratelimit-Reset", strconv.FormatInt(now.Add(v.Reset+time.Second-1).Unix(), 10))
	return RetryAfter(h, v, now)
}

// Delta is the triple of the early IETF drafts, its reset in seconds from now.
func Delta(h http.Header, v Verdict, now time.Time) int {
	h.Set("Ratelimit-Limit", strconv.Itoa(v.Limit))
	h.Set("Ratelimit-Remaining", strconv.Itoa(v.Remaining))
	h.Set("Ratelimit-Reset", seconds(v.Reset))
	return RetryAfter(h, v, now)
}

// Structured is the RateLimit and RateLimit-Policy pair of IETF draft 8 and later.
func Structured(h http.Header, v Verdict, now time.Time) int {
	h.Set("Ratelimit-Policy", fmt.Sprintf(`"default";q=%d;w=%s`, v.Limit, seconds(v.Window)))
	h.Set("Ratelimit", fmt.Sprintf(`"default";r=%d;t=%s`, v.Remaining, seconds(v.Reset)))
	return RetryAfter(h, v, now)
}

// OpenAI reports its reset as a duration such as 6m0s.
func OpenAI(h http.Header, v Verdict, _ time.Time) int {
	h.Set("X-Ratelimit-Limit-Requests", strconv.Itoa(v.Limit))
	h.Set("X-Ratelimit-Remaining-Requests", strconv.Itoa(v.Remaining))
	h.Set("X-Ratelimit-Reset-Requests", v.Reset.Round(time.Millisecond).String())
	return http.StatusTooManyRequests
}

// OpenAITokens is OpenAI for a quota of tokens.
func OpenAITokens(h http.Header, v Verdict, _ time.Time) int {
	h.Set("X-Ratelimit-Limit-Tokens", strconv.Itoa(v.Limit))
	h.Set("X-Ratelimit-Remaining-Tokens", strconv.Itoa(v.Remaining))
	h.Set("X-Ratelimit-Reset-Tokens", v.Reset.Round(time.Millisecond).String())
	return http.StatusTooManyRequests
}

// GitHubSearch is GitHub for its search quota.
func GitHubSearch(h http.Header, v Verdict, now time.Time) int {
	defer h.Set("X-Ratelimit-Resource", "search")
	return GitHub(h, v, now)
}

// RoundedDown is a dialect whose resets lose their fraction of a second.
func RoundedDown(d Dialect) Dialect {
	return func(h http.Header, v Verdict, now time.Time) int {
		v.Reset = max(0, v.Reset-time.Second+1)
		return d(h, v, now)
	}
}

// Shopify reports used/size, and never a reset.
func Shopify(h http.Header, v Verdict, _ time.Time) int {
	h.Set("X-Shopify-Shop-Api-Call-Limit", fmt.Sprintf("%d/%d", v.Limit-v.Remaining, v.Limit))
	if !v.OK {
		h.Set("Retry-After", seconds(v.RetryIn)+".0")
	}
	return http.StatusTooManyRequests
}

// RetryAfter says nothing until it rejects.
func RetryAfter(h http.Header, v Verdict, _ time.Time) int {
	if !v.OK {
		h.Set("Retry-After", seconds(v.RetryIn))
	}
	return http.StatusTooManyRequests
}

// Bare rejects with the given status and no header at all.
func Bare(status int) Dialect {
	return func(http.Header, Verdict, time.Time) int { return status }
}

func seconds(d time.Duration) string {
	return strconv.Itoa(int(math.Ceil(d.Seconds())))
}
