package adapt

import (
	"math"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// This file measures what a provider accepted before a closure.

// A point is a moment at which the provider had nothing left.
type point struct {
	at               limit.Time
	accepted, waited float64
	idle             time.Duration
}

// A closure is what the pacer knows of one run of rejections.
type closure struct {
	since, empty limit.Time    // empty is the last moment at which nothing was left
	blur         time.Duration // by which a stated pause may have outlasted that
	exact        bool          // empty needs no guess

	costly  bool    // rejections had been too many before it
	refused int64   // requests, by its start
	later   int64   // requests that had followed the one that began it
	credit  float64 // requests that the pacer would have let go at once
}

const (
	// The lower bound is measured over at least leastRun requests, and over a burst, since that much
	// can be saved up. A first run beyond largestSize was no burst.
	leastRun, largestSize, mostPoints = 24, 2000, 32
	// The upper bound is measured over at least this share of a burst, and this many requests.
	peakShare, leastPeak = 0.8, 8
	// A light run has this many requests, is closed for less than this share of its time, and holds
	// fewer than this share of them.
	lightRun, lightlyClosed, lightlyHeld = 40, 0.2, 0.25
)

// A run is what lies between a closure's end and an earlier one.
type run struct {
	requests, fresh float64 // the latter since the last closure
	mean, peak      float64 // the bounds on the rate
	waited          float64 // of the fresh requests
	closed, idle    float64 // shares of its time
	full            bool    // it has enough requests
}

// light reports whether the program wanted less than the limit allows, so that the mean is its own.
func (r *run) light() bool {
	return r.fresh >= lightRun && r.closed < lightlyClosed && r.waited < lightlyHeld*r.fresh
}

func (e *estimate) runTo(c *closure, here point) run {
	from, full := e.empties[0], false
	for _, p := range e.empties {
		if here.accepted-p.accepted >= max(leastRun, e.size) {
			from, full = p, true
		}
	}
	span := max(here.at.Sub(from.at), time.Microsecond).Seconds()
	r := run{requests: here.accepted - from.accepted, fresh: here.accepted - e.latest().accepted, full: full}
	r.waited = here.waited - e.latest().waited
	r.mean = max(r.requests, 1) / span
	r.closed, r.idle = (here.at.Sub(c.since)+c.blur).Seconds()/span, (here.idle-from.idle).Seconds()/span

	r.peak = r.mean
	most := min(max(leastRun, 2*e.size, r.fresh), here.accepted-e.empties[0].accepted, e.sends.reach())
	for n := math.Ceil(max(leastPeak, peakShare*e.size)); n <= most; n += float64(e.sends.stride) {
		took := max(here.at.Sub(e.sends.back(c.since-1, n-1)), time.Microsecond)
		if c.blur > 0 { // the window ended within that, and windows last whole seconds
			took = wholeSeconds(took)
		}
		r.peak = max(r.peak, n/took.Seconds())
	}
	return r
}
