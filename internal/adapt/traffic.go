package adapt

import (
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// traffic is what all three parts need to know of the requests to one quota.
type traffic struct {
	sent, refused      int64
	flying, flyingCost int64 // of the requests that await a reply
	acceptedCost       int64 // of those that have not been turned away
	peak               int64 // the most that have been accepted at once
	first, lastSent    limit.Time

	latency  limit.Latency // of accepted requests
	bounce   time.Duration // of rejected ones, which is short even where the work is slow
	overdue  time.Duration // beyond which hardly any rejection comes
	quickest time.Duration // of any
}

// accepted counts the requests that have not been turned away, so far.
func (t *traffic) accepted() int64 { return t.sent - t.refused }

func (t *traffic) take(now limit.Time, d limit.Demand) limit.Mark {
	if d.NoReply {
		return limit.Mark{}
	}
	if t.sent == 0 {
		t.first = now
	}
	mark := limit.Mark{Serial: t.sent + 1, Crowd: t.flying}
	t.sent++
	t.flying++
	t.flyingCost += int64(d.Cost)
	t.acceptedCost += int64(d.Cost)
	t.lastSent = now
	return mark
}

func (t *traffic) finish(r *Reply) {
	t.flying--
	t.flyingCost -= int64(r.Cost)
	if r.Kind == Lost {
		return
	}
	took := r.latency()
	if t.quickest == 0 || took < t.quickest {
		t.quickest = took
	}
	if r.Kind == Accepted {
		t.latency.Add(took)
		t.peak = max(t.peak, min(r.Crowd, t.flying)+1)
		return
	}
	t.refused++
	t.acceptedCost -= int64(r.Cost)
	if t.bounce == 0 || took < t.bounce/2 { // the earlier ones were faults
		t.bounce, t.overdue = took, 0
	}
	t.bounce += (min(took, 2*t.bounce) - t.bounce) / 8
	t.overdue = max(max(2*t.bounce, min(took+took/8, firstPatience))+time.Millisecond, t.overdue-t.overdue/8)
}
