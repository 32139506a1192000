package adapt

import (
	"cmp"
	"time"

	"github.com/throttle/throttle/internal/header"
	"github.com/throttle/throttle/internal/limit"
)

// A lifetime measures how long a quota's units stay spent. Units come back in the order in which they
// went, so a count of n used says that the last n requests are still spent, and the age of the oldest
// is a lower bound. Add the longest gap between requests, in which we could not look, for an upper one.
//
// Where others spend the quota too the ages come out longer, and where replicas count for themselves
// shorter, so the quota's size in each lifetime is our own share of it.
type lifetime struct {
	length time.Duration // 0 while it is unknown
	sends  timeline
	oldest limit.Time // when the oldest unit that may be spent went

	round, last round
	doubtful    bool // an even pace might show that it is shorter
}

// A round lasts until the quota's size has come back, so it sees a whole cycle.
type round struct {
	start              limit.Time
	allowance, replies float64 // the first is the requests accepted by its start, and those left then
	lowest             float64 // count
	age, gap, delay    time.Duration
}

const (
	// A round sees at least this share of the size come back, and this many replies.
	roundShare, roundReplies = 0.75, 20
	// Requests came in bursts if a gap took this share of a lifetime, and evenly if none took this.
	burstyGap, evenGap = 0.4, 0.18
	// Bursts and neighbours make units seem to outlive a window, by up to this factor. Beyond it the
	// reset is no window's, but the wait for one unit.
	outlives = 4
	// An age beyond the length may be chance, so the length follows it by this share.
	ageWeight = 0.5
	// A request may be overtaken on its way out, by those sent up to this much later.
	mostOvertaken = 100 * time.Millisecond
	// Beyond longestDoubted, a second too many costs too little to find out.
	longestDoubted = 10 * time.Second
)

func (l *lifetime) take(now limit.Time, t *traffic) {
	l.round.gap = max(l.round.gap, now.Sub(t.lastSent))
	var horizon limit.Time
	if l.length > 0 {
		horizon = now.Add(-scale(l.length+t.latency.High(), outlives))
	}
	l.sends.add(now, horizon, t)
}

// age returns how long ago the oldest request was sent that a reading shows to be spent.
func (l *lifetime) age(used float64, r *Reply, t *traffic) time.Duration {
	counted := r.Sent.Add(min(min(r.latency(), cmp.Or(t.bounce, t.latency.Mean()))/2, mostOvertaken))
	if r.turnedAway() {
		used++
	} else if used <= 1 {
		l.oldest = max(l.oldest, r.Sent)
	}
	oldest := l.sends.back(counted, max(0, used-float64(l.sends.stride)))
	l.oldest = max(l.oldest, oldest)
	if r.turnedAway() {
		return r.Sent.Sub(oldest) + r.Pause - r.blur()
	}
	return l.sends.back(counted, 0).Sub(oldest)
}

// observe takes in a reading, and reports whether it has ended a round.
func (l *lifetime) observe(q *quota, h *header.Quota, r *Reply, t *traffic) (ended bool) {
	next := round{start: r.Sent, allowance: float64(r.Serial-t.refused) + h.Remaining, lowest: q.size}
	if l.round.start == 0 {
		l.round = next
	}
	age, now := l.age(q.size-h.Remaining, r, t), &l.round
	now.age, now.lowest, now.replies = max(now.age, age), min(now.lowest, h.Remaining), now.replies+1
	now.delay = max(now.delay, r.latency()-t.quickest/2)

	even := max(now.gap, l.last.gap) < scale(l.length, evenGap)
	if l.length > 0 && (even || r.turnedAway() && h.Remaining < 1 && q.paced >= r.Serial) {
		l.length += scale(max(0, age-l.length), ageWeight)
	}
	ended = next.allowance-now.allowance >= roundShare*q.size && r.Sent.Sub(now.start) >= q.reset.span &&
		(l.length == 0 || now.replies >= max(roundReplies, roundShare*q.size))
	if ended {
		l.endRound(next, q)
	}
	return ended
}

func (l *lifetime) endRound(next round, q *quota) {
	r, span := l.round, q.reset.span
	length := r.age + r.gap
	bursty := r.gap > scale(max(length, l.length), burstyGap)
	switch {
	case !bursty: // windows last whole seconds
		length = min(length, wholeSeconds(r.age))
	case span > 0 && r.age <= outlives*span+time.Second:
		length = span
	}
	// Whatever the algorithm, it is safe to add what was to spare to what came back.
	least := scale(next.start.Sub(r.start), q.size/(next.allowance-r.allowance+max(0, r.lowest)))
	length = max(length, min(least, span-q.reset.blur), timerJitter)
	l.length, l.round, l.last = min(cmp.Or(l.length, length), length), next, r

	exact := q.reset.stated && q.reset.blur == 0 && l.length <= span
	l.doubtful = bursty && !exact && l.length > time.Second && l.length <= longestDoubted
}

// wholeSeconds rounds up, to at least one.
func wholeSeconds(d time.Duration) time.Duration {
	return max(time.Second, (min(d, limit.Longest) + time.Second - timerJitter).Truncate(time.Second))
}
