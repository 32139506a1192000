package adapt

import (
	"math"
	"time"
)

// grounds are why a plan's rate is believed.
type grounds struct {
	basis     float64 // the rate as it was measured, before any guess that it is higher
	evidence  float64 // the requests that it was measured over
	confirmed float64 // how many episodes in a row have agreed with it
	anchor    float64 // the highest rate confirmed since rejections last came thick
	upsets    float64 // recent episodes that came while it was held, as when others share the limit
	owed      float64 // requests by which earlier episodes are not yet paid for
	untested  float64 // requests held under earlier plans since the last test
}

const (
	// Two rates agree if they differ by less than this share.
	agreement = 0.05
	// Lone rejections can lower a confirmed rate to this share of it, and no further.
	strayFloor = 0.88

	// Each confirmation adds holdStep to the time for which a rate is held, up to longestHold, even
	// if its tests cost next to nothing.
	holdStep    = 6 * time.Second
	longestHold = 40 * time.Second
)

// A measurement is an episode that followed another, and so gives a rate.
type measurement struct {
	*episode
	before *plan
	burst  burst
}

// early reports whether the episode came while the old rate was held, and not from testing it.
func (m measurement) early() bool { return m.accepted <= m.before.stretch }

func (m measurement) plan() plan {
	if m.curt() {
		return m.afterCurtPause()
	}
	p := m.estimate()
	m.compare(&p)

	// A window shows that we are too fast only at its end, so speed up over several bursts' worth,
	// but not over more than a few closures or a minute.
	patient := min(8*m.burst.size, p.rate*max(time.Minute, 4*(m.end-m.began)).Seconds())
	p.scale = min(max(16, 8*p.evidence), max(0.75*requestsPerRejection, patient))

	vague := m.blur.Seconds() > m.span()/20 || p.evidence < m.burst.size/16 || p.slope >= roughSlope && p.evidence > 4
	if !vague || p.confirmed > 0 || p.shared() {
		p.stretch = m.stretch(&p)
	}
	return p
}

// shared reports whether others seem to be spending the limit too.
func (g *grounds) shared() bool { return g.upsets >= 0.5 }

// estimate returns a plan that has only its rate, and the evidence for that.
func (m measurement) estimate() plan {
	before, held := m.before, m.before.basis*(1-margin)
	p := plan{rate: max(m.mean(), m.sustained(m.burst)), grounds: grounds{evidence: max(1, m.accepted)}}
	short := before.evidence > m.accepted && held > 0
	// A count is off by a few requests, and by those of one round trip.
	consistent := m.accepted+3+held*m.roundTrip.Seconds() > (1-agreement)*held*m.span()
	if m.thick && before.upsets >= 3 && m.accepted < 8 { // but not again and again
		consistent = false
	}

	switch {
	case !m.early() && before.stretch > m.burst.size, m.idled: // nothing speaks against the old rate
		p.rate = max(p.rate, before.rate)
		if !m.idled && (m.blur > 0 || m.stated > 0) {
			// A window keeps nothing for later, so its mean never shows that we hold too low.
			p.rate = max(p.rate, before.rate*min(1+agreement/2, math.Pow(before.pace(m.accepted)/before.rate, 0.1)))
		}
	case short && consistent && (m.early() || before.basis < before.rate && p.rate < held):
		p.rate, p.evidence, p.owed = held, before.evidence, max(0, before.stretch-m.accepted)
	case m.early() && before.evidence > 4*m.accepted && m.rejections < 3 && m.stated == 0 && !m.closure():
		// If the limit has fallen, the next episodes will take the rate the rest of the way.
		p.rate, p.evidence, p.owed = max(p.rate, 0.8*held), before.evidence/2, before.stretch-m.accepted
	}
	if m.lone() {
		p.anchor = before.anchor
		p.rate = max(p.rate, strayFloor*p.anchor)
	}
	p.basis = p.rate
	return p
}

// compare sets how sure p is of its rate, by how that stands to the one before.
func (m measurement) compare(p *plan) {
	before := m.before
	switch {
	case p.rate < farBelow*before.rate: // the limit has fallen
	case m.early() && before.evidence >= 20 && m.stated == 0:
		p.upsets = min(before.upsets+1, 4)
	default:
		p.upsets = 0.85 * before.upsets
	}

	p.slope = min(1, 1/p.evidence+m.blur.Seconds()/m.span())
	switch {
	case math.Abs(p.rate/before.rate-1) < agreement:
		p.confirmed = before.confirmed
		if !m.early() || p.confirmed < 2 && m.accepted > requestsPerRejection/4 {
			p.confirmed++
		}
		if !m.early() && m.accepted > requestsPerRejection || p.anchor == 0 && p.confirmed >= 2 {
			p.anchor = max(p.anchor, p.rate)
		}
	case before.rate > 0 && p.rate > before.rate && p.evidence > 8:
		// The limit lies between the lower bound and the pace that met it. Too high a guess is soon
		// corrected, and exactly; too low a one gives no sign.
		if !p.shared() && (m.mean() > 1.3*before.rate || m.burst.size < 8) {
			p.rate = math.Sqrt(p.rate * min(max(p.rate, before.pace(m.accepted)), 4*p.rate))
			p.slope = max(p.slope, roughSlope)
		}
	case p.rate > (1+agreement)*m.mean() && p.evidence <= m.accepted: // it is only a lower bound
		p.slope = max(p.slope, roughSlope)
	}
}

// stretch returns for how many requests to hold p's rate.
func (m measurement) stretch(p *plan) float64 {
	// Each rejection is paid for in requests, and a short stated pause in time, since it is rounded
	// up and wastes what the provider would have allowed.
	paid := min(p.owed+m.rejections*requestsPerRejection, min(max(4, m.rejections), 16)*requestsPerRejection)
	if m.stated <= 2*time.Second {
		paid = max(paid, 30*m.stated.Seconds()*p.rate)
	}
	stretch := max(paid, p.rate*min(p.confirmed*holdStep.Seconds(), longestHold.Seconds()))
	if p.confirmed == 0 {
		stretch = min(stretch, 6*p.evidence, 2*requestsPerRejection)
	}
	// Those who share a limit pay for each other's tests.
	stretch = max(stretch, 2*p.upsets*requestsPerRejection)
	if m.early() { // but rejections that keep coming must not put the test off for ever
		p.untested = m.before.untested + m.accepted
		stretch = max(0, min(stretch, max(paid, 10*requestsPerRejection)-p.untested))
	}
	return stretch
}

// afterCurtPause is the plan when the mean is spoiled by a pause that may have been far too long.
// Another episode would cost as much again, so it aims low, and holds for a while once the run has
// been long enough to tell.
func (m measurement) afterCurtPause() plan {
	sending := m.accepted / (m.began - m.start + 1).Seconds()
	rate := max(m.mean(), min(max(m.sustained(m.burst), sending/2), 0.9*sending, m.speed))
	p := rough(rate, max(m.accepted, rate/2))
	if m.accepted > 2*m.burst.size {
		p.basis, p.stretch = rate, 8*rate
	}
	return p
}
