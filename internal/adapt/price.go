package adapt

import (
	"math"

	"github.com/throttle/throttle/internal/limit"
)

// price learns how far a quota falls for each unit that we send. That is more than 1 if it counts
// tokens, or if others spend it too.
type price struct {
	each    float64
	reserve float64 // kept back for a request that costs far more than most
	uneven  bool    // the price is not known to be exactly 1

	// The reading from which the fall is measured, and what has been answered since.
	left     float64
	sent     limit.Time
	expires  limit.Time // when quota may have come back unseen
	finished uint32     // requests that had ended when it was sent
	replies  uint32
	units    float64
}

// observe takes in a reading of left units, for a request of the given weight.
func (p *price) observe(left, weight, refill float64, expires limit.Time, r *Reply, t *traffic) {
	if r.Received < p.expires {
		p.replies++
		if r.Kind == Accepted {
			p.units += weight
		}
		fall := p.left - left
		if refill > 0 {
			fall += refill*(r.Sent-p.sent).Seconds() - 1
		}
		p.uneven = p.uneven || fall >= float64(t.sent-p.finished)
		// Replies overtake each other, so a few of them say little.
		if p.uneven && p.replies > r.Crowd && p.units > 0 && fall > 0 {
			p.each += (fall/p.units - p.each) * min(1, float64(p.replies)/16+0.25)
		}
		if p.replies < max(64, 8*r.Crowd) {
			return
		}
	}
	p.left, p.sent, p.expires = left, r.Sent, expires
	p.finished, p.replies, p.units = r.Serial-1-r.Crowd, 0, 0
}

// of returns how much of a quota of the given size must be left to send units.
func (p *price) of(units, size float64, weighted bool) float64 {
	switch {
	case weighted:
		return min(units*p.each+min(max(p.reserve, 2*p.each, size/50), size/2), max(size, units))
	case p.uneven:
		return max(units, math.Floor(units*p.each+0.25))
	default:
		return units
	}
}
