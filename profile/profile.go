// Package profile describes the providers whose rate limits take more than standard headers to
// follow. The profiles here apply to their own hosts with no configuration. Name one, or one of
// your own, in throttle.Config.Profiles to use it for another host.
package profile

import (
	"net/http"
	"time"
)

// A Profile is what is particular to one provider. Every field may be left out. Its functions are
// called from many goroutines at once, and must not change their arguments.
type Profile struct {
	// Credentials lists request headers that tell accounts apart, beside Authorization and its like.
	Credentials []string

	// Quota names the quota that a request draws on, in the provider's own words, or returns "" to
	// have that learned from replies. The name is shown in statistics, so it must hold no secret.
	Quota func(*http.Request) string

	// Partition returns what a quota is counted by, such as a channel id. Only its hash is kept.
	Partition func(*http.Request) string

	// PerRoute is set if each method and path, ids aside, has a quota of its own.
	PerRoute bool

	// Peek reports whether Judge needs the body of a response. Even then it gets no stream, and at
	// most the first 64 KiB that arrive within 2 seconds. The caller still gets the whole body.
	Peek func(*http.Request, *http.Response) bool

	// Judge interprets a response. Its body is nil unless Peek asked for it.
	Judge func(req *http.Request, resp *http.Response, body []byte) Verdict
}

// A Kind says what to do about a response.
type Kind int

// The kinds of response.
const (
	// Ordinary leaves the response to the general rules.
	Ordinary Kind = iota
	// Throttled means that a limit turned the request away. It is repeated, whatever its method,
	// and others wait too.
	Throttled
	// Busy means that the request was not applied, for a reason that need not slow the others.
	// It is repeated, whatever its method.
	Busy
	// Partial means that a limit cut the request short after some of it was applied. Others wait,
	// but it is not repeated.
	Partial
	// Final means that repeating the request cannot help, as with a billing failure. Nobody waits.
	Final
	// Exempt means that the request draws on no quota, whatever its response's headers show.
	Exempt
)

// A Verdict is a profile's reading of one response. Its zero value changes nothing.
type Verdict struct {
	Kind Kind

	// Wait is how long to stay away after Throttled or Partial, if the headers name neither a time
	// nor a spent quota.
	Wait time.Duration
	// Doubling is set if Wait must double each time the same call is throttled again.
	Doubling bool
	// Local confines a throttle to the request's own quota or partition. Otherwise one that no
	// reported quota explains pauses the whole account.
	Local bool
	// Concurrency is set if the provider blames the number of requests at once.
	Concurrency bool

	// Cost, if not nil, is what the request turned out to cost. It settles configured limits.
	Cost *int
	// Bucket, if not nil, is a quota that the body reports.
	Bucket *Bucket
}

// A Bucket is a quota of points that refills steadily.
type Bucket struct {
	Size, Available float64
	Refill          float64 // points a second
}

// Builtin returns the profiles that apply with no configuration, by host pattern.
func Builtin() map[string]*Profile {
	return map[string]*Profile{
		"api.github.com":          GitHub,
		"uploads.github.com":      GitHub,
		"*.ghe.com":               GitHub,
		"api.stripe.com":          Stripe,
		"files.stripe.com":        Stripe,
		"meter-events.stripe.com": Stripe,
		"api.openai.com":          OpenAI,
		"*.api.openai.com":        OpenAI,
		"*.openai.azure.com":      OpenAI,
		"api.anthropic.com":       Anthropic,
		"discord.com":             Discord,
		"discordapp.com":          Discord,
		"slack.com":               Slack,
		"*.slack.com":             Slack,
		"*.myshopify.com":         Shopify,
		"*.googleapis.com":        Google,
		"*.amazonaws.com":         AWS,
		"*.amazonaws.com.cn":      AWS,
		"*.api.aws":               AWS,
	}
}
