package profile

import (
	"net/http"
	"strings"
)

// Stripe keeps connected accounts and endpoints apart, follows Stripe-Rate-Limited-Reason, and
// repeats a lock timeout without slowing anyone else.
var Stripe = &Profile{
	Credentials: []string{"Stripe-Account", "Stripe-Context"},
	PerRoute:    true,
	Peek:        onStatus(http.StatusTooManyRequests),
	Judge:       judgeStripe,
}

func judgeStripe(_ *http.Request, resp *http.Response, body []byte) Verdict {
	if resp.StatusCode != http.StatusTooManyRequests {
		return Verdict{}
	}
	reason := resp.Header.Get("Stripe-Rate-Limited-Reason")
	code := decode[struct{ Error struct{ Code string } }](body).Error.Code
	if code == "lock_timeout" || reason == "resource-specific" {
		return Verdict{Kind: Busy}
	}
	return Verdict{
		Kind:        Throttled,
		Local:       strings.HasPrefix(reason, "endpoint-"),
		Concurrency: strings.HasSuffix(reason, "-concurrency"),
	}
}
