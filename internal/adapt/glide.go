package adapt

import (
	"time"

	"github.com/throttle/throttle/internal/header"
	"github.com/throttle/throttle/internal/limit"
)

// A glide spends a reported quota at an even pace, in place of spending it all and waiting for the
// reset. That waiting is cheap when the cycle is long, but wastes much of a cycle that is short
// beside the rounding of its resets or the time that replies take.
//
// It starts at the size of the quota in each period, which is safe under any algorithm, and speeds
// up for as long as the reported counts show room.
type glide struct {
	period  time.Duration // all that is spent comes back within this
	blur    time.Duration // needless wait in each cycle, latency aside
	gradual bool          // the reset says little about when quota returns

	on      bool
	next    limit.Time // when the next request may go
	held    limit.Time // when a request last had to wait for its turn
	trust   limit.Time // from when the pace alone keeps us safe, without the count
	rate    float64
	floor   float64 // the safe rate
	proven  float64 // the last rate that left room
	ceiling float64 // the last rate that did not; 0 if none

	round uint32  // the last request sent at the rate before
	peak  float64 // the most units in use at this rate

	fullAt     limit.Time // when a quota with no reset was last seen full
	fullSerial uint32
}

const (
	// tolerableWaste is the share of a cycle that may be lost before gliding is the better way.
	tolerableWaste = 0.07
	glideMargin    = 0.98
)

// timed takes in a reading that has a reset.
func (g *glide) timed(h *header.Quota, at reset) {
	if h.Window > 0 {
		g.period = h.Window
	} else if at.soonest > g.period || !g.on && at.longest > g.period {
		g.period = at.longest
	}
	g.blur = at.blur
	if g.period <= h.Reset.Grain { // too coarse to tell a window from a fast bucket
		g.blur = g.period
	}
}

// untimed takes in a reading with no reset. The period is then the time from full to full.
func (g *glide) untimed(h *header.Quota, full bool, size float64, r *Reply) {
	if h.Window > 0 {
		g.period, g.blur = h.Window, h.Window
		return
	}
	spent := float64(int32(r.Serial - g.fullSerial))
	if !full || g.fullAt != 0 && spent < size {
		return
	}
	if g.fullAt != 0 && !g.on {
		g.period = time.Duration(float64(r.Received-g.fullAt) * size / spent)
		g.blur = g.period
	}
	g.fullAt, g.fullSerial = r.Sent, r.Serial
}

// take records a request, which leaves the quota spent if last is set.
func (g *glide) take(now limit.Time, last bool, q *quota, t *traffic) {
	if g.on {
		interval := limit.Seconds(1 / g.rate)
		if last || now <= g.next+interval {
			g.held = now
		}
		g.next = max(g.next, now-interval/2) + interval
		g.on = now-g.held <= g.period+t.latency+g.blur
		return
	}
	if q.refill.rate > 0 && q.refill.rate*t.latency.Seconds() > q.size/3 ||
		q.refill.rate == 0 && g.period > 0 && (g.gradual || float64(g.blur+t.latency) > tolerableWaste*float64(g.period)) {
		g.start(now, q, t)
	}
}

func (g *glide) start(now limit.Time, q *quota, t *traffic) {
	if g.on {
		g.trust = min(g.trust, now)
		return
	}
	g.trust = now + g.period
	if q.refill.rate > 0 {
		g.period, g.trust, g.ceiling = limit.Seconds(q.size/q.refill.rate), now, q.refill.ceiling
	}
	g.floor = glideMargin * q.size / g.period.Seconds()
	if q.price.uneven {
		g.floor /= max(1, q.price.each)
	}
	g.rate = max(g.floor, g.proven)
	g.on, g.held, g.next, g.round, g.peak = true, now, now, t.sent, 0
	if g.gradual {
		g.trust = now
	} else if !g.outrunsReplies(q.size, t) {
		g.trust = limit.Never
	}
}

// outrunsReplies reports whether so much of the quota is in flight that its count is of little use.
func (g *glide) outrunsReplies(size float64, t *traffic) bool {
	return g.rate*t.latency.Seconds() > tolerableWaste*size
}

func (g *glide) trusted(now limit.Time) bool { return now >= g.trust }

// observe adjusts the rate. A round lasts for twice the quota's size: its first half flushes out
// what was sent at the old rate, and its second half shows the peak use at the new one.
func (g *glide) observe(used, size float64, r *Reply, t *traffic) {
	progress, half := float64(int32(r.Serial-g.round)), max(size, 4)
	if progress <= 0 {
		return
	}
	target := size - max(1, size/40)
	if progress > half {
		g.peak = max(g.peak, used)
	}
	switch {
	case used > target && g.rate > g.floor && (progress > half || g.rate > g.proven):
		g.ceiling = g.rate
		g.rate = max(g.floor, min(g.proven, 0.97*g.rate))
		g.proven = g.rate
	case progress < 2*half:
		return
	case g.peak < target:
		g.proven = g.rate
		g.rate *= min(2, target/g.peak)
		if g.ceiling > 0 {
			g.rate = max(g.proven, min(g.rate, (g.proven+glideMargin*g.ceiling)/2))
		}
	}
	g.round, g.peak = t.sent, 0
	if g.trust == limit.Never && g.outrunsReplies(size, t) {
		g.trust = r.Received
	}
}
