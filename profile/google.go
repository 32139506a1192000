package profile

import (
	"net/http"
	"slices"
	"time"
)

// Google recognises the throttles that Google's APIs send as a 403, follows the delay that an error
// names in its body, and does not wait for a daily quota.
var Google = &Profile{
	Credentials: []string{"X-Goog-User-Project"},
	Peek:        onStatus(http.StatusForbidden, http.StatusTooManyRequests),
	Judge:       judgeGoogle,
}

func judgeGoogle(_ *http.Request, resp *http.Response, body []byte) Verdict {
	type detail struct{ Reason, RetryDelay string }
	e := decode[struct {
		Error struct{ Errors, Details []detail }
	}](body).Error

	var v Verdict
	if resp.StatusCode == http.StatusTooManyRequests {
		v.Kind = Throttled
	}
	for _, d := range slices.Concat(e.Errors, e.Details) {
		switch d.Reason {
		case "rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED":
			v.Kind = Throttled
		case "dailyLimitExceeded":
			return Verdict{Kind: Final}
		}
		if delay, err := time.ParseDuration(d.RetryDelay); err == nil {
			v.Wait = max(v.Wait, delay)
		}
	}
	return v
}
