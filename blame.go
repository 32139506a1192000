package throttle

import (
	"github.com/throttle/throttle/internal/adapt"
	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/internal/route"
)

// blamed labels the quota of a URL or route that is rejected while the rest of its host is not.
// Its pauses then hold no other.
const blamed = "(rejected)"

// ids returns the hashes of the request's URL and of its route.
func (r *request) ids() (url, path uint64) {
	of := r.route()
	return route.Mix(route.Mix(of.ID(), r.http.URL.Path), r.http.URL.RawQuery), of.ID()
}

// blame takes in a reply, and reports how far a rejection is the fault of the request's own URL or
// route, and of which.
func (q *quota) blame(now limit.Time, r *request, v *verdict) (blame route.Blame, culprit uint64) {
	switch {
	case v.kind == adapt.Accepted && q.suspects != nil:
		if !q.suspects.Accepted(r.ids()) {
			q.suspects = nil
		}
	case v.kind == adapt.Accepted || v.kind == adapt.Lost || v.local:
	default:
		if q.suspects == nil {
			q.suspects = new(route.Suspects)
		}
		url, path := r.ids()
		return q.suspects.Rejected(url, path, now, now+v.pause)
	}
	return route.Clear, 0
}

// blamedScope returns the quota of a request whose URL or route has been blamed, or nil.
func (h *host) blamedScope(now limit.Time, account *quota, r *request) *quota {
	if account.suspects == nil {
		return nil
	}
	url, path := r.ids()
	if blame, culprit := account.suspects.Of(url, path, now); blame == route.Blamed {
		return h.scope(now, account, blamed, culprit, r)
	}
	return nil
}
