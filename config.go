package throttle

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/profile"
)

// Config sets up a [Budget]. Its zero value states no limit, and leaves all to what providers say.
type Config struct {
	// Rules are the limits that you know. They are ceilings: no header raises them.
	Rules []Rule

	// Discover looks up the limits of an origin such as "https://example.com". It runs once for a
	// host however many goroutines ask, and again after an hour or if the host has been evicted.
	// Requests to the host wait for it, for up to 30 seconds, except those made on its own context,
	// so it may use the same client. If it fails they go ahead under its last answer, if any, and
	// it is asked again after 10 seconds.
	Discover func(ctx context.Context, origin string) ([]Limit, error)

	// Profiles assigns profiles to hosts, which are written as in Rule.Host. They take precedence
	// over the built-in ones, and a nil profile turns a built-in one off.
	Profiles map[string]*profile.Profile

	// MaxKeys bounds the hosts, credentials and By keys held at once; 0 means 131,072. Keys that
	// hold nothing back are evicted. If none can be, new keys share one allowance for each rule.
	MaxKeys int

	// MaxQueue bounds the waiters for one host; 0 means 100,000. More fail with ErrQueueFull.
	MaxQueue int

	// MaxWait bounds each wait; 0 means as long as the context allows.
	MaxWait time.Duration

	// MaxPause is the longest pause of a provider's that is waited out; 0 means 65 minutes, enough
	// for an hourly quota. During a longer one calls fail at once, and after MaxPause one asks again.
	MaxPause time.Duration

	// Store shares limits, pauses and spent quotas with the other processes that use it; nil means
	// this process alone. Rule.MaxInFlight, Limit.StartEmpty, Limit.Ramp and a LeakyBucket's queue
	// stay with each process. Any call, even one that never waits for a limit, may wait up to 250 ms
	// for the Store. While that fails, each process goes on at its own recent share of each limit.
	Store Store

	// RequireStore refuses calls with ErrStoreDown while the Store fails.
	RequireStore bool
}

const (
	defaultMaxKeys  = 1 << 17
	defaultMaxQueue = 100_000
	defaultMaxPause = 65 * time.Minute
)

// A Rule limits the requests that match it. Every rule that matches a request applies to it, and
// they are spent together or not at all.
type Rule struct {
	// Name is the rule's identity in updates, stores and metrics. If it is empty, Host and Route
	// are. It is required with By.
	Name string

	// Host is "api.stripe.com", "*.myshopify.com" for all its subdomains, or "" for any host.
	// Without a port it matches any port. Each host is counted apart, unless By is set.
	Host string

	// Route is an [http.ServeMux] pattern with no host, such as "GET /search/", or "" for any.
	Route string

	// By, if set, counts requests by the key that it returns in place of their host: see [ByAll],
	// [ByHeader], [ByIP] and [ByKey]. A request for which it returns "" skips the rule.
	By func(*http.Request) string

	// Limits all apply.
	Limits []Limit

	// MaxInFlight caps the requests at once; 0 means no cap. A request counts until its response
	// body ends or is closed, or its context is done. Budget.Wait and Budget.Allow ignore it, since
	// they never hear of the end. Each process counts its own, even with a Store.
	MaxInFlight int

	// IgnoreCost counts each request as 1, so that a limit on requests can stand beside one on
	// tokens.
	IgnoreCost bool
}

// A Limit allows N units, which are requests unless [WithCost] says otherwise, in each Per.
type Limit struct {
	N   int
	Per time.Duration

	// Burst is how many units a TokenBucket lets go at once; 0 means 1, so that no span of Per
	// holds more than N. For a LeakyBucket it is how many requests may wait; 0 leaves that to
	// Config.MaxQueue. The windows have no use for it.
	Burst int

	Algorithm Algorithm

	// StartEmpty treats the limit as spent at the moment its rule comes into force, so that a
	// program that restarts cannot send a second burst. By default a limit starts full.
	StartEmpty bool

	// Ramp, if set, spaces out a key's first requests: their rate climbs from a tenth of the limit
	// to all of it over this time.
	Ramp time.Duration
}

// An Algorithm is a way to count requests against a [Limit].
type Algorithm int

const (
	// TokenBucket refills steadily, and saves up to Burst units while idle.
	TokenBucket Algorithm = iota
	// LeakyBucket spaces requests evenly, and refuses them once Burst are waiting.
	LeakyBucket
	// FixedWindow allows N in each Per of the clock, such as each whole minute or each day in UTC.
	FixedWindow
	// SlidingWindow allows N in any span of Per, exactly. It keeps 16 bytes for each request of
	// the last Per.
	SlidingWindow
)

func (c *Config) validate() error {
	return errors.Join(
		notNegative("MaxKeys", c.MaxKeys), notNegative("MaxQueue", c.MaxQueue),
		notNegative("MaxWait", c.MaxWait), notNegative("MaxPause", c.MaxPause),
	)
}

func notNegative[T int | time.Duration](field string, value T) error {
	if value < 0 {
		return fmt.Errorf("%s is %v, and must not be negative", field, value)
	}
	return nil
}

// specsOf checks limits and converts them.
func specsOf(limits []Limit) ([]limit.Spec, error) {
	specs := make([]limit.Spec, len(limits))
	for i, l := range limits {
		if err := l.validate(); err != nil {
			return nil, fmt.Errorf("Limits[%d].%w", i, err)
		}
		specs[i] = limit.Spec{
			N: l.N, Per: l.Per, Burst: l.Burst, Algorithm: limit.Algorithm(l.Algorithm),
			StartEmpty: l.StartEmpty, Ramp: min(l.Ramp, limit.Longest),
		}
	}
	return specs, nil
}

func (l Limit) validate() error {
	switch {
	case l.N <= 0:
		return fmt.Errorf("N is %d, and must be positive", l.N)
	case l.Per <= 0 || l.Per > limit.Longest:
		return fmt.Errorf("Per is %v, and must be positive and at most 50 years", l.Per)
	case l.Algorithm < TokenBucket || l.Algorithm > SlidingWindow:
		return fmt.Errorf("Algorithm is %d, which is none of the four", l.Algorithm)
	case l.Burst > 0 && l.Algorithm >= FixedWindow:
		return fmt.Errorf("Burst is %d, but a window's burst is always N", l.Burst)
	case l.Burst < 0:
		return notNegative("Burst", l.Burst)
	}
	return notNegative("Ramp", l.Ramp)
}
