package adapt

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/throttle/throttle/internal/header"
	"github.com/throttle/throttle/internal/limit"
)

// reports holds the quotas that a provider's replies describe.
type reports struct {
	quotas []*quota
	skew   header.Skew
}

// mostQuotas bounds what a provider that keeps changing its headers can make us hold.
const mostQuotas = 2 * header.MaxQuotas

// observe takes in a reply's reading, and reports whether the quotas account for the reply: they
// say why it was rejected, or they can be relied on to hold the next requests.
func (rs *reports) observe(r *Reply, t *traffic) bool {
	stated := r.Reading.Quotas()
	blamed, reliable := false, len(stated) > 0
	for i := range stated {
		h := &stated[i]
		if h.Reset.Absolute {
			rs.skew.Observe(r.Reading.Date, r.Sent, r.Received, r.Drift)
		}
		q := rs.find(h, r)
		spent := q.observe(h, r, t, &rs.skew)
		blamed, reliable = blamed || spent, reliable && q.priced()
	}
	if r.turnedAway() {
		return blamed
	}
	if len(rs.quotas) > len(stated) && r.Kind == Accepted {
		rs.quotas = slices.DeleteFunc(rs.quotas, func(q *quota) bool { return q.lapsed(r) })
	}
	return reliable
}

// rate returns the requests a second that are allowed by the quotas which have lately run out, or
// infinity. rs may be nil.
func (rs *reports) rate(now limit.Time) float64 {
	rate := math.Inf(1)
	for i := 0; rs != nil && i < len(rs.quotas); i++ {
		q := rs.quotas[i]
		if s := &q.steady; s.gap > 0 && q.binds() && now.Sub(q.ranOut) < 2*s.length {
			rate = min(rate, 1/s.gap.Seconds())
		}
	}
	return rate
}

// releasedBy reports whether r has shown that a quota need hold no request. rs may be nil.
func (rs *reports) releasedBy(r *Reply) bool {
	return rs != nil && slices.ContainsFunc(rs.quotas, func(q *quota) bool { return q.glance.idle && q.glance.serial == r.Serial })
}

// find returns the quota that h describes. A provider with several limits may report whichever is
// nearest under one name, so each size is a quota of its own, and the latest to be shown hides the rest.
func (rs *reports) find(h *header.Quota, r *Reply) (found *quota) {
	late := false
	for _, q := range rs.quotas {
		switch {
		case q.name != h.Name:
		case q.stated == h.Limit:
			found = q
		case r.Sent < q.count.newest:
			late = late || !q.hidden
		default:
			q.hidden = true
		}
	}
	if found == nil {
		found = rs.add(h.Name)
	}
	found.hidden = late
	return found
}

func (rs *reports) add(name header.Name) *quota {
	name.Family, name.Unit = strings.Clone(name.Family), strings.Clone(name.Unit)
	if len(rs.quotas) == mostQuotas {
		stalest := slices.MinFunc(rs.quotas, func(a, b *quota) int { return cmp.Compare(a.seen, b.seen) })
		*stalest = quota{name: name}
		return stalest
	}
	rs.quotas = append(rs.quotas, &quota{name: name})
	return rs.quotas[len(rs.quotas)-1]
}
