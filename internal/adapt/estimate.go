package adapt

import (
	"cmp"
	"math"
	"time"
)

// An estimate brackets a hidden rate. A provider has nothing left at the end of a closure, so what
// it accepted between two of them, over the time between them, is at most its rate. What it took
// to close it, over the last burst's worth of requests, is at least its rate.
type estimate struct {
	rate    float64       // requests a second; 0 until the second closure, since one may be an outage
	holdFor float64       // requests over which the pace climbs; the surer the rate, the more
	size    float64       // requests accepted before the first closure, or fewer if they were no burst
	opened  time.Duration // the time that they took, or 0 if they were no burst
	burst   float64       // requests that may go at once after an idle spell

	empties []point
	sends   timeline

	anchor, steady float64 // a rate that later ones have agreed with, and over how many requests
	mean, repeats  float64 // the last lower bound, and how many in a row have matched the one before
	strain         float64 // closures lately that came soon after the last
	excused        bool    // the last closure was taken for an outage
	light          bool    // the program has been seen to want less than the limit allows
}

const (
	// A pace that is too high soon shows it, and one too low never does. So the rate lies this far up
	// between its bounds, unless two lower bounds match this closely. It then sits just under them.
	optimism, match, justUnder = 0.78, 0.008, 0.004
	// A closure that wastes no time is measured well, and its rate is at most this much above the mean.
	mostAbove = 0.2
	// A closure that takes this share off the rate is an outage, unless another follows.
	outageLoss = 0.3

	// Closures that keep coming within a few bursts of each other mean that other programs are testing
	// the same limit. All then do better to yield a little, and not to take each change for the limit's.
	soon, strainFade, contended = 3, 0.9, 6.5
	yielding, contendedLeeway   = 0.04, 0.6

	// A burst is to blame if the run idled for this share of its time, or left this much credit.
	idleShare, spareCredit = 0.1, 2
	// The burst then loses this share. Once it is small and rejections are too many, the rate does.
	burstLoss, smallBurst = 0.2, 3

	// Rates agree if they are this close. A new one is as sure as this share of its run makes it.
	agreement, unsure = 0.15, 0.06
	// A hold is twice the requests that have waited under an agreeing rate, within bounds. A test costs
	// two rejections, so usualHold keeps them under 2%, and a fast limit can afford a longer one.
	shortestHold, usualHold, longestHold = 2, 160, 2000
	// A test that wastes up to a second of a stated pause is made less often.
	holdSeconds, costlyHoldSeconds = 32, 80
)

func (e *estimate) latest() point { return e.empties[len(e.empties)-1] }

// sinceEmpty returns the requests that have been accepted since the last closure.
func (e *estimate) sinceEmpty(t *traffic) float64 { return float64(t.accepted()) - e.latest().accepted }

// rough reports whether too few requests have borne the rate out.
func (e *estimate) rough() bool { return e.holdFor < leastRun }

// unproven reports whether the rate is rough, and rests on too few requests for even a forecast.
func (e *estimate) unproven() bool {
	return e.rough() && (len(e.empties) == 0 || e.latest().accepted-e.empties[0].accepted < 2*leastRun)
}

// waste returns how much of a closure's pause may have been too long for the provider to save up.
func (e *estimate) waste(c *closure) time.Duration { return scale(c.blur, min(1, 2*e.rate/e.size)) }

// measure takes in the end of a closure.
func (e *estimate) measure(c *closure, here point, t *traffic) {
	for len(e.empties) > 0 && here.accepted <= e.latest().accepted { // a slow rejection was taken for its end
		if e.empties = e.empties[:len(e.empties)-1]; len(e.empties) == 0 && e.rough() {
			e.rate = 0
		}
	}
	if len(e.empties) == 0 {
		e.setSize(cmp.Or(e.size, min(max(1, here.accepted), largestSize)), t)
		e.opened = c.since.Sub(t.first)
	} else {
		e.weigh(c, e.runTo(c, here), t)
	}
	e.empties = append(e.empties[max(0, len(e.empties)+1-mostPoints):], here)
}

func (e *estimate) setSize(size float64, t *traffic) {
	e.size, e.burst, e.sends = size, size, newTimeline(size, t)
}

// weigh decides how much a run can show.
func (e *estimate) weigh(c *closure, r run, t *traffic) {
	switch {
	case r.light(): // such rare rejections do less harm than a queue would
		*e = estimate{size: e.size, light: true}
		e.setSize(min(e.size, leastRun), t)
		return
	case e.rate == 0 && r.requests < min(leastPeak/2, e.size/leastPeak): // the same closure went on
		return
	case e.size < r.mean*e.opened.Seconds(): // the first run stayed under the rate, so it was no burst
		e.opened, e.light = 0, true
		e.setSize(min(e.size, max(leastRun, r.fresh)), t)
	}
	e.revise(c, r)
}

func (e *estimate) revise(c *closure, r run) {
	if !e.rough() && !e.excused && r.peak < (1-outageLoss)*e.rate && r.closed > idleShare {
		e.excused, e.empties = true, e.empties[:0]
		return
	}
	e.excused = e.excused && r.closed > idleShare
	e.compare(c, r)
	// The same window twice, of a length that is known, leaves little doubt.
	twice := !e.light && e.rate == 0 && e.size > leastPeak && math.Abs(r.requests-e.size) <= 1+match*e.size &&
		(c.blur > 0 || r.peak < (1+agreement)*r.mean)
	if e.rate == 0 { // part of the first run was no burst, but came back meanwhile
		e.burst = max(1, e.size/2, e.burst-r.mean*e.opened.Seconds())
	}
	e.setRate(c, r)
	e.setHold(c, r, twice)
}

// compare notes how a run stands to those before it.
func (e *estimate) compare(c *closure, r run) {
	if e.repeats++; !r.full || math.Abs(r.mean-e.mean) > match*r.mean {
		e.repeats = 0
	}
	if e.strain *= strainFade; r.full && c.blur == 0 && e.size >= leastRun && r.fresh < min(usualHold, soon*e.size) {
		e.strain++
	}
	e.mean = r.mean
}

func (e *estimate) setRate(c *closure, r run) {
	between := r.mean + optimism*(r.peak-r.mean)
	switch {
	case e.rate > 0 && (c.credit >= spareCredit || r.idle > idleShare):
		e.blameBurst(c)
		e.rate = max(e.rate, r.mean, (1-agreement)*r.peak)
	case e.strain > contended:
		e.rate = (1 - yielding) * r.mean
	case c.blur > 0:
		e.rate = (1 - justUnder) * between
	case e.repeats > 0:
		e.rate = (1 - justUnder) * r.mean
	default:
		e.rate = (1 - justUnder) * min(between, (1+mostAbove)*r.mean)
	}
}

func (e *estimate) setHold(c *closure, r run, sure bool) {
	leeway := agreement
	if e.strain > contended {
		leeway = contendedLeeway
	}
	if e.steady += min(r.fresh, r.waited); math.Abs(e.rate-e.anchor) > leeway*e.anchor {
		e.anchor, e.steady = e.rate, unsure*r.requests
	}
	if sure {
		e.steady = longestHold
	}
	longest := max(min(max(usualHold, e.rate*holdSeconds), longestHold), e.rate*costlyHoldSeconds*e.waste(c).Seconds(), e.size)
	e.holdFor = min(shortestHold+2*e.steady, longest)
}

// blameBurst follows a run that shows only that its last burst was too large.
func (e *estimate) blameBurst(c *closure) {
	if c.costly && e.burst < smallBurst {
		e.rate *= 1 - burstLoss
	} else {
		e.burst = max(1, (e.burst-max(0, c.credit))*(1-burstLoss))
	}
}
