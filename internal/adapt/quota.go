package adapt

import (
	"time"

	"github.com/throttle/throttle/internal/header"
	"github.com/throttle/throttle/internal/limit"
)

// A quota follows one limit that a provider reports. A request may go on any of three grounds:
//
//   - The count covers it and all requests in flight.
//   - The reset has passed. One request then asks for a new count.
//   - Fewer than its size have gone within the time that a unit stays spent.
//
// A rejection is blamed on the ground that let its request go, and that one becomes more careful.
type quota struct {
	name     header.Name
	stated   float64 // the limit as the provider gave it
	size     float64
	highest  float64 // count
	weighted bool
	hidden   bool       // one of the same name and another size has been reported since
	seen     limit.Time // when the last reading arrived
	ranOut   limit.Time // when a request last left nothing to spare
	margin   float64    // units that are not spent on the count

	count  count
	price  price
	reset  reset
	refill refill
	steady steady
	glance glance

	asked, paced           int64   // the latest request to go on the second ground, and on the third
	sentThen, acceptedThen int64   // requests, when the last rejection arrived
	failures               float64 // recent rejections
}

const (
	// Beyond this many recent rejections the reports are not the whole truth, and the learner is told.
	trustedFailures, failureFade = 25, 0.04
	// A weighted quota under twice this share is blamed for a rejection, and a bucket keeps it back
	// for a call that is larger than most, which costs it nothing.
	lowShare = 0.05
	// Where units come back gradually, a margin costs no pace. It grows by one whenever the count was
	// wrong, up to this share, and fades by this much with each request.
	mostMargin, marginFade = 0.1, 0.004
	// A second is so large a part of a brief lifetime that even calls in a hurry wait while it is measured.
	brief = 3 * time.Second
)

func (q *quota) level(now limit.Time) float64 { return min(q.capacity(), q.count.level(now)) }

// capacity returns the most that q can hold, which for a bucket may be less than its policy says.
func (q *quota) capacity() float64 {
	if q.refill.byPolicy {
		return q.highest + 1
	}
	return q.size
}

func (q *quota) priced() bool { return !q.weighted || q.price.units > 0 }

func (q *quota) unitPrice() float64 {
	if q.weighted {
		return q.price.each
	}
	return 1
}

// need returns how much must be left for a request to go on the count.
func (q *quota) need(d limit.Demand, t *traffic) float64 {
	if q.weighted { // alone it may go when the quota is full, however much it seems to cost
		own := float64(d.Cost) * max(q.price.each, q.price.most)
		if q.count.refill > 0 {
			own += lowShare * q.size
		}
		return min(own+d.Keep*q.size, q.size) + float64(t.flyingCost+int64(d.Ahead))*q.price.each
	}
	// Others taper at the same moment and on stale counts, so they are left twice their share.
	return min(1+q.margin+d.Keep*q.size, q.size) + callsAhead(d) + float64(t.flying)*(2*q.price.each-1)
}

func (q *quota) hold(now limit.Time, d limit.Demand, t *traffic) hold {
	if !q.binds() {
		return hold{}
	}
	h := q.byCount(now, d, t)
	if due := q.glance.due(q, t); due < h.until && d.Ahead == 0 && !d.NoReply {
		return hold{due, limit.Counting}
	}
	if q.steady.gap == 0 || d.Keep > 0 || h.until <= now && !q.steady.even { // only a count can show a reserve
		return h
	}
	due := q.steady.due(d, q.size)
	if q.steady.even && (due < d.Hurry || q.steady.length <= brief) {
		return hold{due, limit.Counting}
	}
	return hold{min(h.until, due), h.reason}
}

// byCount returns when the count, or the reset, lets a request go.
func (q *quota) byCount(now limit.Time, d limit.Demand, t *traffic) hold {
	need := q.need(d, t)
	if q.level(now) >= need {
		return hold{}
	}
	h := hold{q.reset.latest, limit.Quota}
	if t.flying > 0 || d.Ahead > 0 && q.level(now) >= 1 {
		h.reason = limit.Counting
	}
	if !q.reset.stated && q.level(now) < 1 {
		h.until = min(h.until, q.oldestBack(t))
	}
	if asking := t.flying > 0 && t.lastSent >= q.reset.earliest && t.sent > q.count.answered; asking && !d.NoReply {
		h.until = max(h.until, t.lastSent.Add(max(time.Second, t.latency.High())))
	}
	if q.count.refill > 0 && need <= q.capacity() {
		if at := q.count.reaches(need); at < h.until || !q.reset.stated {
			h.until = at
		}
	}
	return h
}

// oldestBack returns when a quota that states no reset has its oldest unit back, if that is known.
func (q *quota) oldestBack(t *traffic) limit.Time {
	span := q.reset.span
	if span == 0 || q.weighted {
		return limit.Never
	}
	return max(q.steady.oldest.Add(span+t.bounce/2+timerJitter), t.lastSent.Add(scale(span, 1/q.size)))
}

func (q *quota) take(now limit.Time, d limit.Demand, t *traffic) {
	s, spare := &q.steady, q.level(now)-q.need(d, t)
	switch {
	case d.NoReply:
		q.count.deduct(q.units(d.Cost) * q.unitPrice())
	case spare < 0 && q.byCount(now, d, t).until > now, s.even && s.due(d, q.size) <= now:
		q.paced = t.sent + 1
	case spare < 0:
		q.asked = t.sent + 1
	}
	if spare < 1 {
		q.ranOut = now
	}
	q.glance.take(q, now, d, t)
	s.even = spare < 1 && s.doubtful || s.even && d.Since <= s.due(d, q.size) // else too few come to keep up the pace
	if !q.weighted {
		s.take(now, q.size, t)
	}
	q.failures, q.margin = max(0, q.failures-failureFade), q.margin*(1-marginFade)
}

func (q *quota) units(cost int) float64 {
	if q.weighted {
		return float64(cost)
	}
	return 1
}

// binds reports whether q may hold a request.
func (q *quota) binds() bool { return !q.hidden && !q.glance.idle }

// lapsed reports whether the provider has stopped reporting q, and what it last said is over. One that
// is only hidden may be the nearest again.
func (q *quota) lapsed(r *Reply) bool {
	return q.seen < r.Sent && q.reset.latest < r.Received && (!q.hidden || r.Received.Sub(q.seen) > forgetAfter)
}
