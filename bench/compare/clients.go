// Package compare races the library and its peers through the arena, and presents the scores as
// a table and a chart. Virtual time needs a test, so TestPublish is its command.
package compare

import (
	"context"
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	github "github.com/gofri/go-github-ratelimit/v2/github_ratelimit"
	primary "github.com/gofri/go-github-ratelimit/v2/github_ratelimit/github_primary_ratelimit"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/arena"
)

// retries is what a throttle.Transport allows itself by default, so no peer gives up sooner.
const retries = 30

var ours = arena.Client{Name: "throttle", Wrap: func(base http.RoundTripper) http.RoundTripper {
	return &throttle.Transport{Base: base}
}}

// clients returns ours, then the peers. None is told the limit. The peers are told the status with
// which the provider rejects, as their user would tell them.
func clients(s arena.Scenario) []arena.Client {
	r := rejectionOf(s)
	return []arena.Client{
		ours,
		r.plainRetries(),
		{Name: "failsafe-go", Wrap: r.failsafe},
		{Name: "go-github-ratelimit", Wrap: r.gitHub},
		{Name: "AWS adaptive", Wrap: r.awsAdaptive},
	}
}

// A rejection is the status with which a provider turns a request away.
type rejection int

func rejectionOf(s arena.Scenario) rejection {
	return rejection(s.Dialect(http.Header{}, arena.Verdict{}, time.Time{}))
}

func (r rejection) matches(resp *http.Response, err error) bool {
	return err == nil && resp.StatusCode == int(r)
}

func (r rejection) plainRetries() arena.Client {
	return arena.Client{Name: "go-retryablehttp", Wrap: r.retryable}
}

func (r rejection) retryable(base http.RoundTripper) http.RoundTripper {
	client := retryablehttp.NewClient()
	client.HTTPClient = &http.Client{Transport: base}
	client.RetryMax, client.Logger = retries, nil
	client.CheckRetry = func(ctx context.Context, resp *http.Response, err error) (bool, error) {
		if r.matches(resp, err) {
			return true, nil
		}
		return retryablehttp.DefaultRetryPolicy(ctx, resp, err)
	}
	return &retryablehttp.RoundTripper{Client: client}
}

func (r rejection) failsafe(base http.RoundTripper) http.RoundTripper {
	policy := failsafehttp.NewRetryPolicyBuilder().HandleIf(r.matches).WithMaxRetries(retries).
		WithBackoff(time.Second, 30*time.Second).WithJitterFactor(0.25).Build()
	return failsafehttp.NewRoundTripper(base, policy)
}

// gitHub adds retries, since go-github-ratelimit handles only the rejections that it recognises.
func (r rejection) gitHub(base http.RoundTripper) http.RoundTripper {
	// Its own option holds only the requests that were rejected, and fails those that come later.
	holdOthers := primary.WithRequestPreventedCallback(func(c *primary.CallbackContext) { time.Sleep(time.Until(*c.ResetTime)) })
	return r.retryable(github.New(base, primary.WithSleepUntilReset(), holdOthers))
}
