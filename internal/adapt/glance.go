package adapt

import (
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// A glance tests a quota that is too small for its count ever to show room. Following it takes a
// reply and a reset for every request or two, though it may be back in a hundredth of that. So one
// request goes early, once, and if that is accepted the quota is left to the learner.
type glance struct {
	waits, last int   // requests that have waited for such a quota: in all, and before the early one
	serial      int64 // of the early request, or 0
	settled     bool  // it had a clear answer, so no other follows
	idle        bool  // it was accepted, so the quota holds no request
}

const (
	tooSmallToShow, longestGlanced = 2, 2 * time.Second
	// A short job loses little by waiting, so it is spared the risk of a rejection.
	waitsBeforeGlance = 8
	// The early request goes after this share of the mean gap between as many of the last ones.
	glanceShare = 0.7
)

// due returns when the early request may go, or limit.Never.
func (g *glance) due(q *quota, t *traffic) limit.Time {
	if g.waits < waitsBeforeGlance+2*g.last || g.settled {
		return limit.Never
	}
	gaps := t.lastSent.Sub(q.steady.sends.back(t.lastSent, waitsBeforeGlance))
	return t.lastSent.Add(scale(gaps, glanceShare/waitsBeforeGlance))
}

func (g *glance) take(q *quota, now limit.Time, d limit.Demand, t *traffic) {
	switch due := g.due(q, t); {
	case d.NoReply || d.Since >= now:
	case due <= now && d.Since <= due:
		g.serial, g.last = t.sent+1, g.waits
	case q.size <= tooSmallToShow && q.reset.span <= longestGlanced && !q.reset.declared && !q.weighted:
		g.waits++
	}
}

// answered reports whether r is the reply to a glance. Only a clear one ends them: a 503 may be a fault.
func (g *glance) answered(r *Reply) bool {
	if r.Serial != g.serial {
		return false
	}
	g.idle, g.settled = r.Kind == Accepted, r.Kind == Accepted || r.Kind == Rejected
	return true
}
