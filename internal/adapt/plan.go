package adapt

import (
	"math"
	"time"
)

// A plan is the pace to keep from one episode of rejections to the next. Its zero value is no limit.
type plan struct {
	// With a measured rate: hold just under it for stretch requests, then speed up.
	rate      float64
	basis     float64 // the rate as it was measured, before any guess that it is higher
	evidence  float64 // the requests that the rate was measured over
	confirmed float64 // how many episodes in a row have agreed with it
	upsets    float64 // recent episodes that came while it was held, as when others share the limit
	untested  float64 // requests held under earlier plans since the last test
	anchor    float64 // the highest rate confirmed since rejections last came thick
	stretch   float64
	scale     float64 // the requests after the stretch that triple the pace
	slope     float64 // how far the rate may be off, and so how fast to start speeding up

	// Without one: start from this pace, and double it in each such time.
	from     float64
	doubling time.Duration
}

const (
	// requestsPerRejection bounds the share of rejections that testing the limit causes.
	requestsPerRejection = 360
	// margin is how far under the measured rate we hold.
	margin = 0.015
	// Each confirmation adds holdStep to the time for which a rate is held, up to longestHold, even
	// if its tests cost next to nothing.
	holdStep    = 6 * time.Second
	longestHold = 40 * time.Second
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

// easing is the plan that holds a little under the speed at which an episode began.
func easing(e *episode) plan {
	rate := farBelow * e.speed
	return plan{rate: rate, basis: rate, evidence: requestsPerRejection, stretch: 64, scale: requestsPerRejection, slope: roughSlope}
}

// rough is the plan for a rate that is only a guess.
func rough(rate, evidence float64) plan {
	return plan{rate: rate, evidence: evidence, scale: max(16, 4*evidence), slope: roughSlope}
}

// measured is the plan after an episode that followed another.
func measured(e *episode, before plan, b burst) plan {
	if e.curt() {
		return afterCurtPause(e, b)
	}
	p, owed := estimate(e, before, b)
	// Rejections that come singly and far apart may be strays. They can lower a confirmed rate a
	// little, but only a thick run of them can lower it for good.
	if e.lone() {
		p.anchor = before.anchor
		p.rate = max(p.rate, 0.88*p.anchor)
	}
	p.basis, p.upsets = p.rate, before.upsets*0.85
	if p.rate < farBelow*before.rate { // the limit has fallen
		p.upsets = 0
	} else if e.accepted <= before.stretch && before.evidence >= 32 && e.stated == 0 {
		p.upsets = min(before.upsets+1, 4)
	}
	p.slope = min(1, 1/p.evidence+e.blur.Seconds()/e.span())
	switch {
	case math.Abs(p.rate/before.rate-1) < 0.05:
		if p.confirmed = before.confirmed; e.accepted > before.stretch || e.accepted > requestsPerRejection/4 && p.confirmed < 2 {
			p.confirmed++
		}
		if e.accepted > max(before.stretch, requestsPerRejection) || p.anchor == 0 && p.confirmed >= 2 {
			p.anchor = max(p.anchor, p.rate)
		}
	case before.rate > 0 && p.rate > before.rate && p.evidence > 8:
		// The limit lies between the lower bound and the pace that met it. Too high a guess is soon
		// corrected, and exactly; too low a one gives no sign.
		if p.upsets < 0.5 {
			p.rate = math.Sqrt(p.rate * min(max(p.rate, before.pace(e.accepted)), 4*p.rate))
			p.slope = max(p.slope, roughSlope)
		}
	case p.rate > 1.05*e.mean() && p.evidence <= e.accepted:
		p.slope = max(p.slope, roughSlope)
	}

	// A window shows that we are too fast only at its end, so speed up over several bursts' worth,
	// but not over more than a few closures or a minute.
	patient := min(8*b.size, p.rate*max(time.Minute, 4*(e.end-e.began)).Seconds())
	p.scale = min(max(16, 8*p.evidence), max(0.75*requestsPerRejection, patient))
	if p.confirmed == 0 && p.upsets < 0.5 && (e.blur.Seconds() > e.span()/20 || p.evidence < b.size/16 || p.slope >= roughSlope && p.evidence > 4) {
		return p // too rough to hold on to
	}

	// Each rejection is paid for in requests, and a short stated pause in time, since it is rounded
	// up and wastes what the provider would have allowed.
	paid := min(owed+e.rejections*requestsPerRejection, min(max(4, e.rejections), 16)*requestsPerRejection)
	if e.stated <= 2*time.Second {
		paid = max(paid, 30*e.stated.Seconds()*p.rate)
	}
	p.stretch = max(paid, p.rate*min(p.confirmed*holdStep.Seconds(), longestHold.Seconds()))
	if p.confirmed == 0 {
		p.stretch = min(p.stretch, 6*p.evidence, 2*requestsPerRejection)
	}
	p.stretch = max(p.stretch, 2*p.upsets*requestsPerRejection)
	// Rejections that keep coming before the test must not put it off for ever.
	if e.accepted <= before.stretch {
		p.untested = before.untested + e.accepted
		p.stretch = min(p.stretch, max(paid, 10*requestsPerRejection)-p.untested)
		p.stretch = max(p.stretch, 0)
	}
	return p
}

// afterCurtPause is the plan when the mean is spoiled by a pause that may have been far too long.
// Another episode would cost as much again, so it aims low, and holds for a while once the run has
// been long enough to tell.
func afterCurtPause(e *episode, b burst) plan {
	sending := e.accepted / (e.began - e.start + 1).Seconds()
	rate := max(e.mean(), min(max(e.sustained(b), sending/2), 0.9*sending, e.speed))
	p := rough(rate, max(e.accepted, rate/2))
	if e.accepted > 2*b.size {
		p.basis, p.stretch = rate, 8*rate
	}
	return p
}

// estimate returns a plan with its rate and evidence, and what is left unpaid of the plan before.
func estimate(e *episode, before plan, b burst) (p plan, owed float64) {
	p = plan{rate: max(e.mean(), e.sustained(b)), evidence: max(1, e.accepted)}
	held := before.basis * (1 - margin)
	switch early := e.accepted <= before.stretch; {
	case !early && before.stretch > b.size, e.idled:
		p.rate = max(p.rate, before.rate)
	case before.evidence > e.accepted && (early || before.basis < before.rate) && p.rate < held &&
		e.accepted+3+held*e.roundTrip.Seconds() > 0.95*held*e.span():
		// Too short to overrule a longer measurement. Others who share the limit may be testing it.
		p.rate, p.evidence, owed = held, before.evidence, max(0, before.stretch-e.accepted)
	case early && before.evidence > e.accepted && p.rate >= held && held > 0:
		p.rate, p.evidence, owed = held, before.evidence, before.stretch-e.accepted
	case early && before.evidence > 4*e.accepted && e.rejections < 3 && e.stated == 0 && !e.closure() && p.rate < held:
		// If the limit has fallen, the next episodes will take the rate the rest of the way.
		p.rate, p.evidence, owed = max(p.rate, 0.8*held), before.evidence/2, before.stretch-e.accepted
	}
	return p, owed
}
