package adapt

import "github.com/throttle/throttle/internal/header"

// price learns how far a quota falls for each unit that we send. That is more than 1 if it counts
// tokens, or if others spend it too. One reading never gives a price, only the fall between two.
type price struct {
	each        float64
	most        float64 // lately, going by rejections
	fall, units float64 // of earlier spans, fading
	used, cost  float64 // the usual part of the quota that is gone, and the usual call
	shared      bool    // it has fallen by more than we could have spent

	// The present span.
	from     sample
	finished int64   // requests accepted before it, at least
	through  float64 // units that its first count included
	replies  int64
}

const (
	// priceMemory is about how many replies a price rests on. They overtake each other, so a span of
	// a few says little.
	priceMemory, spanReplies = 64, 8
	// boundMemory is how many the bound on it rests on.
	boundMemory = 16
	// A guess fades by this with each reply that cannot be compared with another.
	guessFade = 0.995
	// mostSharers bounds the price of a request, which seems huge to one who sends few.
	mostSharers = 8
	// Hardly any call costs more than this many usual ones.
	dearest = 4
)

// counted estimates how many of our units the count includes: all up to the latest request that has
// been answered, though slower replies are still to come.
func (q *quota) counted(t *traffic) float64 {
	later := float64(min(t.sent-q.count.answered, t.flying))
	if !q.weighted {
		return float64(t.accepted()) - later
	}
	return float64(t.acceptedCost) - later*float64(t.flyingCost)/float64(max(1, t.flying))
}

func (p *price) anchor(q *quota, r *Reply, t *traffic) {
	p.from, p.finished = sample{q.count.level(r.Received), r.Received}, r.Serial-r.Crowd-t.refused
	if p.units == 0 && r.Kind == Accepted { // it is a guess from rejections alone
		p.most *= guessFade
		p.each = max(1, p.most)
	}
	p.through, p.replies = q.counted(t), 0
}

// observe takes in an accepted request, whose reading the count has taken in already.
func (p *price) observe(q *quota, r *Reply, t *traffic) {
	p.replies++
	fall, spent := min(q.size, q.count.project(p.from, r.Received))-q.count.level(r.Received), q.counted(t)-p.through
	ours := float64(t.accepted() - p.finished)
	if q.count.refill > 0 { // counts are rounded, and a refill is known only roughly
		ours = 2 * (ours + 1)
	}
	p.shared = p.shared || fall > ours
	if tooShort := p.replies <= r.Crowd && (q.priced() || p.replies < spanReplies); tooShort || spent <= 0 || q.weighted && fall == 0 {
		return
	}
	if (q.weighted || p.shared) && fall >= 0 {
		keep := max(1-float64(p.replies)/priceMemory, 0.5)
		p.fall, p.units = keep*p.fall+fall, keep*p.units+spent
		p.each, p.most = p.fall/p.units, keep*p.most
		if !q.weighted {
			p.each = min(max(1, p.each), mostSharers)
		}
	}
	p.anchor(q, r, t)
}

// bound keeps a call from seeming to cost much more than all that the counts show to be gone. Where
// the quota is full again before each reading, no fall would correct that.
func (p *price) bound(q *quota, used float64, r *Reply) {
	if !q.weighted || q.stated <= 0 || r.turnedAway() {
		return
	}
	p.used += (used - p.used) / boundMemory
	p.cost += (float64(max(1, r.Cost)) - p.cost) / boundMemory
	if most := max(1, 2*p.used/p.cost); most < p.each {
		p.each, p.fall, p.most = most, most*p.units, min(p.most, dearest*most)
	}
}

// showsPoints reports whether a rejection shows that a quota of requests, by its name, counts
// something else. Neighbours also make a count fall fast, but then only 0 is too little.
func (q *quota) showsPoints(h *header.Quota, r *Reply) bool {
	p := &q.price
	return r.turnedAway() && !q.weighted && h.Remaining >= 1 && h.Remaining*p.units < dearest*(p.fall-p.units)
}

// exceeds records that a request of that cost was rejected with so much left.
func (p *price) exceeds(left float64, cost int) {
	if units := float64(max(1, cost)); units*max(p.each, p.most) <= left {
		p.most = 2 * left / units
	}
	if p.units == 0 {
		p.each = max(p.each, p.most)
	}
}
