package adapt

import (
	"strings"
	"time"

	"github.com/throttle/throttle/internal/header"
	"github.com/throttle/throttle/internal/limit"
)

// A quota follows one count that a provider reports. A request may go if the lowest of the current
// readings covers it and all those in flight.
type quota struct {
	name     header.Name
	size     float64
	stated   float64 // the limit as the provider gave it
	highest  float64 // the most that it has been seen to hold
	weighted bool

	// A reading is current until a request sent after it arrived is answered. Two generations of
	// them, each kept as its lowest, are enough to never overrate what is left.
	older, newer sample
	reset        bounds
	seen         limit.Time // when the last reading arrived

	flying int    // units sent and not answered
	since  uint32 // requests up to this one are not in flying

	probe    uint32        // the request sent to ask whether quota has come back
	rested   time.Duration // how long nothing had been sent before it
	last     uint32        // the request that took what was thought to be left
	askAgain limit.Time    // when another may ask, if that one hangs
	guess    time.Duration // the wait for quota whose return is not announced

	rounding rounding
	refill   refill
	price    price
	cycle    cycle
	glide    glide
}

type sample struct {
	left     float64
	at       limit.Time // 0 if there is no sample
	renewed  limit.Time // when there will be more, at the latest
	arrived  limit.Time // when the generation's last reading did
	previous uint32     // the last request sent before that
}

// precedes reports whether s had arrived when r was sent. A request that was overheard has a late
// serial, so the times must agree too.
func (s *sample) precedes(r *Reply) bool { return r.After(s.previous) && r.Sent+maxLag >= s.arrived }

// maxLag is how much earlier than it left a request may have been booked.
const maxLag = 5 * time.Millisecond

const firstGuess = time.Second

func newQuota(h *header.Quota, t *traffic) *quota {
	name := h.Name
	name.Family, name.Unit = strings.Clone(name.Family), strings.Clone(name.Unit)
	q := &quota{name: name, weighted: h.Weighted, guess: firstGuess, price: price{each: 1, uneven: h.Weighted}}
	q.flying, q.since = int(t.flying), t.sent-1<<30
	return q
}

// restartCounts ties q to other traffic.
func (q *quota) restartCounts(t *traffic) {
	q.flying, q.since, q.probe = 0, t.sent, t.sent
	q.older.previous, q.newer.previous = t.sent, t.sent
	q.price.anchor, q.refill.rise, q.cycle, q.glide = anchor{}, rise{}, cycle{}, glide{}
}

func (q *quota) weight(cost int) int {
	if q.weighted {
		return cost
	}
	return 1
}

func (q *quota) level(s *sample, now limit.Time) float64 {
	if q.refill.rate == 0 {
		return s.left
	}
	return min(q.capacity(), s.left+q.refill.rate*max(0, now-s.at).Seconds())
}

// capacity returns how far the quota refills. If the refill is a guess, so is that.
func (q *quota) capacity() float64 {
	if q.refill.ceiling == 0 {
		return min(q.size, q.highest)
	}
	return q.size
}

func (q *quota) lowest(now limit.Time) *sample {
	if q.newer.at != 0 && q.level(&q.newer, now) <= q.level(&q.older, now) {
		return &q.newer
	}
	return &q.older
}

func (q *quota) left(now limit.Time) float64 { return q.level(q.lowest(now), now) }

// need returns how much must be left to send units while others are in flight.
func (q *quota) need(flying, units int) float64 {
	return q.price.of(float64(flying+units), q.size, q.weighted, flying == 0)
}

func (q *quota) ready(now limit.Time, d limit.Demand) (limit.Time, limit.Reason) {
	low, weight := q.lowest(now), q.weight(d.Cost)
	left, need := q.level(low, now), q.need(q.flying, weight)
	// To outrun both the count and a stated policy takes plain evidence that there is room.
	g := &q.glide
	ahead := g.on && g.ahead && !g.scouting && (!q.cycle.stated || g.safe() || left >= q.size/2)
	if g.on && (g.next > now || ahead && now >= g.settled) {
		return max(now, g.next), limit.Learned
	}
	if left >= need {
		return now, 0
	}

	until, reason := max(low.renewed, q.askAgain), limit.Quota
	if q.refill.rate > 0 && need <= q.capacity() {
		until = min(until, low.at+limit.Seconds((need-low.left)/q.refill.rate)+1)
	}
	if ahead {
		until = min(until, g.settled)
	} else if g.on && g.safe() && !q.price.uneven { // the pace is safe, so only jitter has spent the count
		until = min(until, max(g.settled, g.next+q.cycle.period/64))
	}
	if low.renewed <= now {
		reason = limit.Probing
	} else if q.flying > 0 && left >= q.need(0, weight) {
		reason = limit.Counting
	}
	if d.Blind && low.renewed <= now {
		return now, 0
	}
	return until, reason
}

func (q *quota) take(now limit.Time, d limit.Demand, t *traffic) {
	low, weight := q.lowest(now), q.weight(d.Cost)
	if d.Blind {
		q.deduct(weight)
		return
	}
	if now >= low.renewed && q.flying > 0 && now-t.lastSent > probePatience/2 {
		// Whatever is still out has long been counted, so the next reading will include it.
		q.deduct(q.flying)
		q.flying, q.since = 0, t.sent
		q.older.previous, q.newer.previous = t.sent, t.sent
	}
	spare := q.level(low, now) - q.need(q.flying, weight)
	q.flying += weight
	if spare < 1 {
		q.last, q.askAgain = t.sent+1, now+probePatience/2
	}
	if spare < 0 && now >= low.renewed {
		q.probe, q.rested = t.sent+1, now-t.lastSent
	}
	if q.glide.on {
		q.glide.take(now, spare < 1, &q.cycle, t)
	} else if spare < 1 && !q.weighted && q.shouldGlide(now, t) {
		q.glide.start(now, q, t)
	}
}

// mute reports whether neither the count nor the reset can show that there is room to go faster.
func (q *quota) mute() bool { return q.size < smallestTelling && q.cycle.coarse && !q.cycle.stated }

// outruns reports whether much of a bucket comes back before a reply can report it.
func (q *quota) outruns(t *traffic) bool { return q.refill.rate*t.latency.Seconds() > q.size/3 }

// shouldGlide is called when the count has run out.
func (q *quota) shouldGlide(now limit.Time, t *traffic) bool {
	if q.refill.rate > 0 { // a bucket wastes nothing, unless much of it is in flight
		return q.outruns(t) && (q.refill.ceiling > 0 || !q.cycle.stated)
	}
	return q.cycle.spent(now, q.size, t)
}

func (q *quota) deduct(units int) {
	q.older.left -= float64(units) * q.price.each
	q.newer.left -= float64(units) * q.price.each
}

func (q *quota) land(r *Reply) {
	if r.After(q.since) {
		q.flying = max(0, q.flying-q.weight(r.Cost))
	}
	if r.Serial == q.last {
		q.askAgain = 0
	}
}

func (q *quota) observe(h *header.Quota, r *Reply, t *traffic, clock *Clock) {
	first, weight := q.seen == 0, float64(q.weight(r.Cost))
	if h.Limit != q.stated {
		q.stated, q.size = h.Limit, h.Limit
	}
	q.size, q.highest = max(q.size, h.Remaining+1), max(q.highest, h.Remaining+1)
	q.seen = r.Received
	if !q.weighted && h.Remaining < 1 {
		t.size = q.size
	}
	used := q.size - h.Remaining
	fresh := used <= 1 && r.Kind == Accepted && (h.Limit > 0 || !first)
	if first && q.weighted && h.Limit > 0 {
		q.price.each = max(1, min(used, h.Remaining)) / max(1, weight)
	}

	next := sample{left: h.Remaining, at: r.Received, previous: t.sent}
	expires := r.Received + q.guess
	if h.Reset.Stated() {
		at := q.rounding.read(h, r, fresh, clock)
		if h.Limit > 0 {
			q.refill.fromReset(used, q.blur(), at)
		}
		if q.cycle.timed(h, at, clock) && q.refill.rate == 0 {
			q.glide = glide{}
		}
		q.doubtWindow(h, at, r, t)
		if !q.moveReset(at.bounds, r) {
			return
		}
		next.renewed, expires = q.reset.latest, q.reset.earliest
	} else {
		next.renewed = r.Received + q.guessWait(h, fresh, r, t)
	}
	if h.Refill > 0 {
		q.refill.rate, q.refill.ceiling = h.Refill, h.Refill
	}
	if r.Kind == Rejected && r.Pause > 0 && h.Remaining < 1 {
		next.renewed = r.Received + r.Pause // Retry-After outranks the reset
	}
	if !q.weighted && q.refill.rate == 0 && q.price.cedes(h.Remaining, r.Waiting) {
		next.left = 0
	}
	q.add(next, r)
	q.price.observe(h.Remaining, weight, q.refill.rate, expires, r, t)
	if q.glide.on {
		q.glide.observe(used, q, r, t)
	}
}

// blur returns how far a count may be off. Counts of tokens are often rounded.
func (q *quota) blur() float64 {
	if q.weighted {
		return 1 + min(q.size/50, 500)
	}
	return 1
}

// moveReset narrows the reset or moves on to a later one. It reports false for a late reply from
// a window that is over.
func (q *quota) moveReset(at bounds, r *Reply) bool {
	switch old := q.reset; {
	case q.refill.ceiling > 0:
	case at.latest < old.earliest && !r.After(q.older.previous):
		return false
	case at.earliest > old.latest && r.Received >= old.earliest:
		q.older, q.newer = sample{}, sample{}
	case r.Received < old.earliest && at.earliest <= old.latest && at.latest >= old.earliest:
		at = bounds{max(at.earliest, old.earliest), min(at.latest, old.latest)}
	}
	q.reset = at
	return true
}

// doubtWindow notices a reset that is not the end of a plain window.
func (q *quota) doubtWindow(h *header.Quota, at reset, r *Reply, t *traffic) {
	if h.Window > 0 && h.Limit > 0 {
		// A policy of so many in each window, with a count that does not fit it, is a bucket of
		// another size: larger, or else always low and always about to gain one.
		rate := h.Limit / h.Window.Seconds()
		if q.size > h.Limit || q.highest <= q.size/2 && at.soonest.Seconds() < 1/rate {
			q.refill.guess(rate)
		} else if q.refill.rate == rate {
			q.refill.rate = 0
		}
	}
	// A new window has begun after a rest, and is spent already: the last one still weighs on it.
	rested := q.rested > q.cycle.period/4 || r.Kind == Rejected
	if r.Serial == q.probe && rested && h.Remaining < q.size/4 && q.size >= 2 && q.refill.rate == 0 && !q.weighted &&
		at.soonest > 0 && at.longest > q.cycle.period*3/4 {
		q.cycle.gradual = true
		q.glide.start(r.Received, q, t)
	}
}

// guessWait returns how long to wait for a quota that names no reset.
func (q *quota) guessWait(h *header.Quota, fresh bool, r *Reply, t *traffic) time.Duration {
	q.reset = bounds{}
	if r.Pause > q.cycle.period {
		q.glide, q.cycle.period, q.cycle.likely = glide{}, 0, 0
	}
	if !q.glide.on {
		q.cycle.untimed(h, fresh, q.size, r, t)
	}
	if h.Window == 0 {
		q.refill.fromRise(h.Remaining, q.size-h.Remaining <= float64(1+r.Crowd), r, t)
	}
	if r.Serial == q.probe {
		if q.guess = min(2*q.guess, longestGuess); h.Remaining >= 1 {
			q.guess = firstGuess
		}
	}
	if h.Window > 0 && h.Window <= longestWindow {
		return h.Window
	}
	return q.guess
}

func (q *quota) add(next sample, r *Reply) {
	if q.newer.at != 0 && q.newer.precedes(r) {
		q.older, q.newer = sample{}, sample{}
	}
	into := &q.newer
	if q.older.at == 0 || q.older.precedes(r) {
		q.older, q.newer = q.newer, sample{}
		if q.older.at == 0 {
			into = &q.older
		}
	}
	if into.at == 0 || next.left <= q.level(into, next.at) {
		*into = next
	}
	into.previous, into.arrived = next.previous, next.at
}

// lapsed reports whether the provider has stopped reporting q, and what it last said is over.
func (q *quota) lapsed(r *Reply) bool {
	return q.seen != r.Received && r.Sent >= q.lowest(r.Received).renewed || q.seen < r.Sent && r.Serial == q.probe
}

// explains reports whether a rejection with this much left is the quota's doing, and learns from it.
func (q *quota) explains(left float64, r *Reply) bool {
	if q.weighted && left < q.size/2 {
		q.price.reserve = max(q.price.reserve, 2*left)
		return true
	}
	if left >= 1 {
		return false
	}
	if r.Serial == q.probe {
		q.rounding.refuted = q.rounding.refuted || q.reset.latest-r.Received < 2*time.Second
	} else {
		q.refill.refuted()
	}
	// A glide mends its own pace, unless that is as slow as it goes or the count is of no use.
	return !q.glide.overrides(r.Sent) || q.glide.round.at == r.Received && !q.mute() || !r.After(q.glide.round.serial) && !q.mute()
}

// resembles reports whether a reading can be about q: it has q's size, and has not gained a good
// part of it when nothing can have come back.
func (q *quota) resembles(h *header.Quota, r *Reply) bool {
	if h.Limit != q.stated {
		return false
	}
	gain := h.Remaining - q.older.left
	return gain < max(2, q.size/8) || q.refill.rate > 0 || r.Received >= q.reset.earliest || !r.After(q.older.previous)
}

func (q *quota) report(now limit.Time) Report {
	low := q.lowest(now)
	r := Report{Unit: q.name.Unit, Limit: max(0, q.stated), Per: q.cycle.likely.Round(time.Second), Remaining: max(0, q.level(low, now))}
	if q.refill.rate > 0 {
		r.Per = limit.Seconds(r.Limit / q.refill.rate)
	}
	if r.Limit == 0 {
		r.Per = 0
	}
	if q.reset.latest > now {
		r.Reset = q.reset.latest
	} else if q.reset.latest > 0 {
		r.Remaining = max(r.Limit, r.Remaining)
	}
	return r
}
