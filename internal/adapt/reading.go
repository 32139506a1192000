package adapt

import (
	"cmp"

	"github.com/throttle/throttle/internal/header"
)

// This file is how a quota takes in what a reply reports.

// observe reports whether the reply is a rejection that q explains, and knows when to follow.
func (q *quota) observe(h *header.Quota, r *Reply, t *traffic, c *header.Skew) (explained bool) {
	first := q.seen == 0
	if first {
		q.start(h, t)
	} else if q.showsPoints(h, r) {
		q.start(h, t)
		q.weighted, first = true, true
	}
	q.size, q.highest, q.seen = max(q.size, h.Remaining+1), max(q.highest, h.Remaining), r.Received
	if r.overheard && !r.turnedAway() { // it may have been spent before the reading that a rise is measured from
		q.refill.accepted++
	}
	spent := r.turnedAway() && q.exhausted(h, r)
	if glanced := q.glance.answered(r); spent && !glanced {
		q.rejected(h, r, t)
	}
	at := q.reset.read(h, r, c, spent)
	if !q.weighted {
		q.inferSliding(h, at, r)
		q.steady.observe(q, h, r, t)
		q.inferSpan(r, spent)
	}
	if first || !q.outdated(h.Remaining, at, r, t) {
		q.update(h, at, r, t, first)
	} else {
		q.count.straggle(h.Remaining, q.units(r.Cost)*q.unitPrice(), r, t)
	}
	return spent && q.explains(r)
}

func (q *quota) explains(r *Reply) bool {
	return (q.reset.stated || r.Pause > 0) && q.failures < trustedFailures && !q.glance.idle
}

// start drops all that q has learned but its reset.
func (q *quota) start(h *header.Quota, t *traffic) {
	life := lifetime{length: h.Window, sends: newTimeline(max(0, h.Limit, h.Remaining), t)}
	*q = quota{
		name: q.name, stated: h.Limit, size: h.Limit, weighted: h.Weighted, hidden: q.hidden, reset: q.reset,
		price: price{each: 1}, steady: steady{lifetime: life, caution: firstCaution},
	}
}

// inferSliding takes the window for the lifetime if a new one has begun with nothing left, as a
// sliding counter's does. Waiting for its reset would waste all of it.
func (q *quota) inferSliding(h *header.Quota, at bounds, r *Reply) {
	if r.Serial == q.asked && h.Remaining < 1 && at.earliest > r.Received && r.Pause < q.reset.span/2 {
		q.steady.length = cmp.Or(q.steady.length, q.reset.span)
	}
}

// inferSpan works out the window of a quota that states no reset, from when a pause says that its
// oldest unit is back. Neighbours only lengthen that, so it grows only if the last was too short.
func (q *quota) inferSpan(r *Reply, spent bool) {
	if !spent || r.Pause == 0 || q.reset.stated || q.reset.declared {
		return
	}
	span := wholeSeconds(r.Sent.Sub(q.steady.oldest) + r.Pause - r.blur())
	if q.reset.span == 0 || (r.Serial == q.asked) == (span > q.reset.span) {
		q.reset.span = span
	}
	if q.steady.length == 0 && !q.refill.gradual {
		q.steady.length = span
	}
}

// exhausted reports whether too little was left for a request that was rejected.
func (q *quota) exhausted(h *header.Quota, r *Reply) bool {
	if h.Remaining < 1 || !q.weighted || r.Reading.Spent() {
		return h.Remaining < 1
	}
	return h.Remaining < max(float64(r.Cost)*q.price.each, 2*lowShare*q.size) || q.stated <= 0
}

// outdated reports whether a later request's reading has replaced this one. Requests overtake each
// other on their way out too, so a lower count stands unless units have come back since.
func (q *quota) outdated(left float64, at bounds, r *Reply, t *traffic) bool {
	overtaken := !q.weighted && r.Sent < q.count.newest.Add(-t.quickest) || r.overheard && r.Sent < q.count.newer.at
	switch {
	case overtaken && left > q.level(r.Received):
		return true
	case q.refill.gradual || !q.reset.stated:
		return overtaken && q.reset.span > 0 && r.latency() > q.reset.span/8
	}
	return overtaken && at.earliest <= r.Received || !r.After(q.count.heard) && at.latest < q.reset.earliest
}

func (q *quota) update(h *header.Quota, at bounds, r *Reply, t *traffic, first bool) {
	old, used := q.reset.bounds, q.size-h.Remaining
	sameWindow := r.Received < old.earliest
	switch later := at.earliest > old.latest && q.reset.stated; {
	case later && sameWindow && used > 1: // each request moves the reset, so it means "full again"
		q.refill.gradual = true
		q.count.refill = max(q.count.refill, (used-1)/(at.latest.Sub(r.Sent)+h.Reset.Grain/2).Seconds())
	case q.refill.gradual:
	case later:
		q.count.heard = 0
	case sameWindow && at.overlaps(old):
		at = bounds{max(at.earliest, old.earliest), min(at.latest, old.latest)}
	}
	q.reset.bounds = at
	q.observeRefill(h, r, t, first, sameWindow)

	q.count.add(h.Remaining, r, t)
	q.price.bound(q, used, r)
	if first || !sameWindow && q.count.refill == 0 && q.reset.stated {
		q.price.anchor(q, r, t)
	} else if !r.turnedAway() {
		q.price.observe(q, r, t)
	}
}

// rejected makes the ground on which a request went more careful, once for each run of rejections.
func (q *quota) rejected(h *header.Quota, r *Reply, t *traffic) {
	straggler := !r.After(q.sentThen)
	again := straggler || t.accepted() <= q.acceptedThen
	q.sentThen, q.acceptedThen = t.sent, t.accepted()
	if !straggler {
		q.failures = min(q.failures+1, 2*trustedFailures)
	}
	switch {
	case q.weighted && h.Remaining >= 1:
		q.price.exceeds(h.Remaining, r.Cost)
	case r.Serial == q.asked:
		q.reset.tooEarly(h)
	case again:
	case q.paced >= r.Serial:
		q.steady.rejected()
	case (r.Pause-r.blur()).Seconds()*q.count.refill > 2: // a bucket would have had room far sooner
		q.count.refill, q.refill.gradual, q.refill.refuted = 0, false, true
	case q.refill.gradual:
		q.margin = min(q.margin+1, mostMargin*q.size)
	}
}
