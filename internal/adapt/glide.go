package adapt

import (
	"time"

	"github.com/throttle/throttle/internal/header"
	"github.com/throttle/throttle/internal/limit"
)

// A cycle is what is known of how long a quota takes to come back, and of what it wastes to spend
// it all and then wait for that.
type cycle struct {
	period  time.Duration // all that is spent comes back within this
	likely  time.Duration // and probably within this
	blur    time.Duration // needless wait in each cycle, latency aside
	stated  bool          // the provider named the period
	gradual bool          // the reset says little about when quota returns

	wasted   time.Duration // in all
	last     limit.Time    // when the last cycle began
	serial   uint32        // and with which request
	achieved float64       // requests a second in the last cycle
}

// tolerableWaste is the share of a cycle that may be lost before gliding is the better way.
const tolerableWaste = 0.04

// timed takes in a reading that has a reset.
func (c *cycle) timed(h *header.Quota, at reset, clock *Clock) {
	if c.stated = h.Window > 0; c.stated {
		c.period, c.likely = h.Window, h.Window
	} else if c.period = max(c.period, at.longest); h.Reset.Absolute && clock.known {
		c.likely = max(c.likely, h.Reset.Grain, h.Reset.Value-clock.date-h.Reset.Grain)
	} else if !h.Reset.Absolute {
		c.likely = max(c.likely, h.Reset.Value)
	}
	if c.blur = at.blur; c.period <= h.Reset.Grain { // too coarse to tell a window from a fast bucket
		c.blur = c.period
	}
}

// untimed takes in a reading with no reset. The period is then the time from full to full.
func (c *cycle) untimed(h *header.Quota, full bool, size float64, r *Reply) {
	if c.stated = h.Window > 0; c.stated {
		c.period, c.likely, c.blur = h.Window, h.Window, h.Window
		return
	}
	spent := float64(int32(r.Serial - c.serial))
	if !full || c.last != 0 && spent < size {
		return
	}
	if c.last != 0 {
		c.period = time.Duration(float64(r.Received-c.last) * size / spent)
		c.likely, c.blur = c.period, c.period
	}
	c.last, c.serial = r.Sent, r.Serial
}

// spent records that the quota has run out, and reports whether it is time to glide. That costs up
// to one period at the end of a job, so it waits until as much has been wasted.
func (c *cycle) spent(now limit.Time, t *traffic) bool {
	if c.period == 0 || now-c.last < c.likely/2 && c.blur < c.period {
		return false
	}
	if c.wasted > 0 && now-c.last >= c.period {
		c.achieved = float64(t.sent-c.serial) / (now - c.last).Seconds()
	}
	waste := c.blur + t.latency
	if c.wasted += waste; c.blur < c.period {
		c.last, c.serial = now, t.sent
	}
	return c.gradual || c.wasted >= c.period && float64(waste) > tolerableWaste*float64(c.period)
}

// A glide spends a reported quota at an even pace, in place of spending it all and waiting for the
// reset. That waiting is cheap when the cycle is long, but wastes much of one that is short beside
// the rounding of its resets or the time that replies take.
//
// The size of the quota in each period is a safe pace under any algorithm. The glide speeds up from
// there for as long as the reported counts show room.
type glide struct {
	on   bool
	next limit.Time // when the next request may go
	held limit.Time // when a request last had to wait for its turn
	// settled is when all that went before the glide has come back, so that the pace alone decides
	// what is in use.
	settled limit.Time
	ahead   bool // requests may go although the count does not cover them

	rate    float64
	floor   float64 // the safe rate
	proven  float64 // the last rate that left room
	ceiling float64 // the last rate that did not; 0 if none

	round       uint32  // the last request sent at the rate before
	early, peak float64 // the most units in use, in each half of the round
}

const (
	glideMargin = 0.99
	// Below this size a count cannot show that there is room.
	smallestTelling = 4
)

func (g *glide) start(now limit.Time, q *quota, t *traffic) {
	c, share := &q.cycle, q.size
	if q.price.uneven {
		share /= max(1, q.price.each)
	}
	g.on, g.held, g.next, g.settled = true, now, now, now+c.likely
	g.floor = glideMargin * share / (c.period + min(t.quickest/2, c.period/50)).Seconds()
	g.rate = glideMargin * max(share-1, share*0.9) / max(c.likely, time.Millisecond).Seconds()
	if q.refill.rate > 0 {
		g.floor, g.rate, g.ceiling = glideMargin*q.refill.rate*share/q.size, 0, q.refill.ceiling
	}
	if q.refill.rate > 0 || c.gradual {
		g.settled = now
	}
	if c.likely == 0 {
		g.rate = 0
	}
	g.proven = max(g.floor, g.proven)
	g.rate = max(g.rate, g.proven, c.achieved)
	g.restart(q, t)
}

func (g *glide) restart(q *quota, t *traffic) {
	g.round, g.early, g.peak = t.sent, 0, 0
	// What is in flight is counted twice, here and in the provider's count. A new rate is trusted
	// over the count only if it could not be tried otherwise.
	inFlight := g.rate * t.latency.Seconds() / q.size
	g.ahead = q.cycle.gradual || q.size < smallestTelling && !q.cycle.stated && g.rate > g.floor ||
		inFlight > 0.2 || inFlight > tolerableWaste/2 && g.rate <= g.proven
}

// overrides reports whether a request may go at the glide's pace whatever the count says.
func (g *glide) overrides(now limit.Time) bool { return g.on && g.ahead && now >= g.settled }

// take records a request, which leaves the quota spent if last is set.
func (g *glide) take(now limit.Time, last bool, c *cycle, t *traffic) {
	interval := limit.Seconds(1 / g.rate)
	if last || now <= g.next+interval {
		g.held = now
	}
	g.next = max(g.next, now-min(interval/2, t.latency)) + interval
	g.on = now-g.held <= c.period+c.blur+t.latency
}

// observe adjusts the rate. A round lasts for twice the quota's size: its first half flushes out
// what was sent at the old rate, and its second half shows the peak use at the new one.
func (g *glide) observe(used float64, q *quota, r *Reply, t *traffic) {
	progress, half := float64(int32(r.Serial-g.round)), max(q.size, smallestTelling)
	if progress <= 0 {
		return
	}
	if progress <= half {
		g.early = max(g.early, used)
	} else {
		g.peak = max(g.peak, used)
	}

	switch target := q.size - max(1, q.size/50); {
	case q.size < smallestTelling && !q.cycle.stated: // once the job has proved long, let the learner find the limit
		if progress < half || t.accepted < 64 && q.reset.latest != 0 {
			return
		}
		g.rate = min(1.25*g.rate, 1e6)
	case used > target && g.rate > g.floor && r.Sent > g.settled && (progress > half || g.rate > g.proven):
		// If it is a bucket, what we sent less what is in use has come back meanwhile.
		refilled := g.rate * (progress - used) / progress
		g.ceiling = min(g.rate, max(refilled*1.1, g.proven*1.5))
		g.rate = max(g.floor, min(max(g.proven, 0.98*refilled), 0.97*g.rate))
		g.proven = g.rate
	case progress > half && g.early < target/3 && g.peak < target/3:
		g.raise(2)
	case progress < 2*half:
		return
	case g.peak < target:
		g.raise(min(2, target/g.peak))
	case g.peak == target:
		g.proven = g.rate
	}
	g.restart(q, t)
}

func (g *glide) raise(factor float64) {
	g.proven = g.rate
	if g.rate *= factor; g.ceiling > 0 {
		g.rate = max(g.proven, min(g.rate, (g.proven+glideMargin*g.ceiling)/2))
	}
}
