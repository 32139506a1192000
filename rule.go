package throttle

import (
	"net/http"
	"net/netip"
	"time"

	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/internal/rule"
	"github.com/throttle/throttle/profile"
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
	// The wildcards of other routers, such as "/users/:id" and "/users/*", are refused.
	Route string

	// By, if set, counts requests by the key that it returns in place of their host: see [ByAll],
	// [ByHeader], [ByIP], [ByKey] and [ByTenant]. A request for which it returns "" skips the rule.
	By func(*http.Request) string

	// Limits all apply.
	Limits []Limit

	// MaxInFlight caps the requests at once; 0 means no cap. A request counts until its response
	// body ends or is closed, or its context is done. Budget.Wait and Budget.Allow ignore it, since
	// they never hear of the end. Each process counts its own, even with a Store.
	MaxInFlight int

	// Gentle makes the cap on requests at once follow the response time, up to MaxInFlight if that
	// is set, so that they do not queue inside a small server. It starts at 4, and grows for as long
	// as replies do not slow down. Requests count as under MaxInFlight. The rule needs no Limits.
	Gentle bool

	// IgnoreCost counts each request as 1, so that a limit on requests can stand beside one on
	// tokens.
	IgnoreCost bool

	// Reserve is the share of each quota that the provider reports, such as 0.2, that the rule's
	// requests leave for other programs. They wait as if the quota were spent once only that much
	// is left, whoever spent the rest. A rule that has it needs no Limits.
	Reserve float64

	// Headroom is the share of each configured or reported limit, such as 0.1, that the rule's
	// requests spend only at [High] priority. It covers other rules' Limits too, and comes on top
	// of Reserve. Of a bucket it is a share of the burst. A rule that has it needs no Limits.
	Headroom float64

	// Profile, if set, is the profile of the rule's hosts in place of Config.Profiles or a built-in
	// one, for a choice that [Budget.Update] can change. Such a rule needs no Limits, and can have
	// no Route or By. An empty profile turns a built-in one off.
	Profile *profile.Profile
}

// ByAll is a [Rule.By] that counts all matching requests together, whatever their host.
func ByAll(*http.Request) string { return "all" }

// ByKey is a [Rule.By] that counts requests by the key that [WithKey] gave them.
func ByKey(r *http.Request) string { return optionsOf(r.Context()).key }

// ByTenant is a [Rule.By] that counts requests by the tenant that [WithTenant] gave them.
func ByTenant(r *http.Request) string { return optionsOf(r.Context()).tenant }

// ByHeader returns a [Rule.By] that counts requests by a header, such as Authorization or a
// tenant's id.
func ByHeader(name string) func(*http.Request) string {
	name = http.CanonicalHeaderKey(name)
	return func(r *http.Request) string { return r.Header.Get(name) }
}

// ByIP is a [Rule.By] that counts a server's requests by the address in RemoteAddr. IPv6 addresses
// are counted by their /64 network, since one caller usually holds all of it.
func ByIP(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	addr := peer.Addr()
	if err != nil {
		if addr, err = netip.ParseAddr(r.RemoteAddr); err != nil {
			return r.RemoteAddr
		}
	}
	if addr = addr.Unmap(); addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return addr.String()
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
	// program that restarts cannot send a second burst. By default a limit starts full. To remember
	// what earlier runs really spent, use a Store from package filestore instead.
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

func ruleSpecs(rules []Rule) []rule.Spec {
	specs := make([]rule.Spec, len(rules))
	for i, r := range rules {
		specs[i] = rule.Spec{
			Name: r.Name, Host: r.Host, Route: r.Route, By: r.By,
			Limits: limitSpecs(r.Limits), MaxInFlight: r.MaxInFlight, IgnoreCost: r.IgnoreCost, Profile: r.Profile,
			Reserve: r.Reserve, Headroom: r.Headroom, Gentle: r.Gentle,
		}
	}
	return specs
}

func limitSpecs(limits []Limit) []limit.Spec {
	specs := make([]limit.Spec, len(limits))
	for i, l := range limits {
		specs[i] = limit.Spec{
			N: l.N, Per: l.Per, Burst: l.Burst, Algorithm: limit.Algorithm(l.Algorithm),
			StartEmpty: l.StartEmpty, Ramp: min(l.Ramp, limit.Longest),
		}
	}
	return specs
}
