package throttle

import (
	"context"
	"net/http"
	"net/url"
	"sync"

	"github.com/throttle/throttle/internal/hostname"
	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/internal/route"
	"github.com/throttle/throttle/profile"
)

// A request is one call's need of a budget. It lives on the caller's stack.
type request struct {
	ctx context.Context
	*options
	host string
	http *http.Request // nil for Wait and Allow, which see no reply

	instant bool    // it is from Allow
	served  bool    // it is from Admit, so only rules apply
	limits  []Stats // what Admit returns

	keyed   bool // a By rule counts it
	retries int
	arrival limit.Time // its place in line; 0 until it has one

	// What identify found out.
	profile    *profile.Profile
	credential uint64
	label      string
	partition  string
	routed     bool // its route has been seen before
}

func newRequest(req *http.Request) request {
	ctx := req.Context()
	return request{ctx: ctx, options: optionsOf(ctx), host: hostname.TrimPort(req.URL.Scheme, req.URL.Host), http: req}
}

func (r *request) blind() bool { return r.http == nil }

// placed reports whether the request has a place in line from an earlier wait.
func (r *request) placed() bool { return r.arrival != 0 }

func (r *request) origin() string {
	scheme := "https"
	if r.http != nil {
		scheme = r.http.URL.Scheme
	}
	return scheme + "://" + hostname.Canonical(r.host)
}

func (r *request) route() route.Route { return route.Of(r.http.Method, r.http.URL.Path) }

// identify works out whose request this is. It may call a user's profile, so no lock is held.
func (r *request) identify(h *host) {
	if r.profile = h.profile; h == h.budget.overflow {
		r.profile = h.budget.profileFor(hostname.Canonical(r.host))
	}
	r.credential = 0
	r.secrets(func(secret string) { r.credential = route.Mix(r.credential, secret) | 1 })
	if r.blind() {
		return
	}
	if r.profile.Quota != nil {
		r.label = r.profile.Quota(r.http)
	}
	if r.profile.Partition != nil {
		r.partition = r.profile.Partition(r.http)
	}
}

// A match is a rule that applies to a request.
type match struct {
	index int // in the binding
	by    string
}

// match appends the rules that apply. It calls users' By functions, so no lock is held.
func (r *request) match(matches []match, rules []*rule) []match {
	req := r.http
	for i, rule := range rules {
		if rule.route != nil && (r.blind() || !rule.route.matches(req)) {
			continue
		}
		m := match{index: i}
		if rule.by != nil {
			if m.by = r.keyBy(rule.by); m.by == "" {
				continue
			}
			r.keyed = true
		}
		matches = append(matches, m)
	}
	return matches
}

// keyBy calls a By function. For Wait and Allow it lends it a request that has only a host and a
// context.
func (r *request) keyBy(by func(*http.Request) string) string {
	if !r.blind() {
		return by(r.http)
	}
	s := standIns.Get().(*standIn)
	s.url = url.URL{Scheme: "https", Host: r.host}
	s.req = *(&http.Request{Method: http.MethodGet, URL: &s.url, Host: r.host}).WithContext(r.ctx)
	key := by(&s.req)
	*s = standIn{}
	standIns.Put(s)
	return key
}

type standIn struct {
	req http.Request
	url url.URL
}

var standIns = sync.Pool{New: func() any { return new(standIn) }}
