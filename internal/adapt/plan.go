package adapt

import (
	"math"
	"time"
)

// A plan is the pace to keep from one episode of rejections to the next. Its zero value is no limit.
type plan struct {
	// With a rate: hold just under it for stretch requests, then speed up.
	rate    float64
	stretch float64
	scale   float64 // the requests after the stretch that triple the pace
	slope   float64 // how far the rate may be off, and so how fast to start speeding up
	grounds

	// Without one: start from this pace, and double it in each such time.
	from     float64
	doubling time.Duration
}

const (
	// requestsPerRejection bounds the share of rejections that testing the limit causes.
	requestsPerRejection = 360
	// margin is how far under the measured rate we hold.
	margin = 0.015
	// A plan ends once the pace has grown this many times over with no rejection.
	liftedAt = 64
	// roughSlope is the slope for a rate that may be far too low.
	roughSlope = 0.25
)

// pace returns the requests a second after so many requests, or +Inf for no limit.
func (p *plan) pace(sent float64) float64 {
	if p.rate == 0 {
		if p.from == 0 || sent > 4*requestsPerRejection {
			return math.Inf(1)
		}
		return p.from + sent*math.Ln2/p.doubling.Seconds()
	}
	u := max(0, sent-p.stretch) / p.scale
	gain := p.slope*u + u*u + u*u*u*u
	if gain > liftedAt && sent > p.stretch+requestsPerRejection {
		return math.Inf(1)
	}
	return p.rate * (1 - margin + gain)
}

// retest speeds up soon after an idle spell, in which the limit may have moved.
func (p *plan) retest(sent, burst float64) {
	if p.rate > 0 {
		u := max(0, sent-p.stretch) / p.scale
		p.scale = min(p.scale, max(32, 4*burst))
		p.stretch = sent - u*p.scale
	}
}

// reopening is the plan when no rate is known: a quick ramp, which finds the limit again if there
// is one and costs little if there is none.
func reopening(e *episode, from float64) plan {
	doubling := min(max(3*e.roundTrip, 20*time.Millisecond), time.Second)
	return plan{from: max(from, 1/doubling.Seconds()), doubling: doubling}
}

// cautiousSpeed returns the pace at which to reopen: the more of those in flight were rejected,
// the further over the limit we were.
func cautiousSpeed(e *episode) float64 {
	return e.speed * math.Pow(max(0, 1-(e.rejections-1)/(e.crowd+1)), 8)
}

// firstPlan follows the first episode, which gives no measurement.
func firstPlan(e *episode) plan {
	switch {
	case e.rejections >= 8 && e.overflow() > 0 && e.stated <= 2*time.Second:
		return rough(0.8*e.overflow(), e.accepted/4)
	case e.rejections >= 3 && e.curt(): // each episode costs a whole second, so come at the limit from below
		return rough(e.speed/2, e.speed/2)
	}
	return reopening(e, cautiousSpeed(e))
}

// easing is the plan that holds a little under the speed at which an episode began.
func easing(e *episode) plan {
	rate := farBelow * e.speed
	return plan{
		rate: rate, stretch: 64, scale: requestsPerRejection, slope: roughSlope,
		grounds: grounds{basis: rate, evidence: requestsPerRejection},
	}
}

// rough is the plan for a rate that is only a guess.
func rough(rate, evidence float64) plan {
	return plan{rate: rate, scale: max(16, 4*evidence), slope: roughSlope, grounds: grounds{evidence: evidence}}
}
