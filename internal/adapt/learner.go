package adapt

import (
	"github.com/throttle/throttle/internal/limit"
)

// A learner finds a limit that nobody reports. It asks three things of each rejection: is it only
// noise, is it a cap on requests at once, and if neither, what rate does it show?
type learner struct {
	noise noise
	crowd crowd
	pacer pacer
}

func (l *learner) hold(d limit.Demand, t *traffic) hold {
	return hold{max(l.crowd.ready(d, t), l.pacer.ready(d, t)), limit.Learned}
}

func (l *learner) take(now limit.Time, d limit.Demand, quotaRate float64, t *traffic) {
	if !d.NoReply {
		l.crowd.take(t)
	}
	l.pacer.take(now, d, quotaRate, t)
}

// proves reports whether a rejection shows that the provider is closed, or is so still.
func (l *learner) proves(r *Reply, closed bool, t *traffic) bool {
	defer l.pacer.charge(r)
	if closed {
		return true
	}
	beyondCap := l.crowd.failedTest(r, t)
	if r.Pause == 0 && (beyondCap || l.pacer.failedTest(r) || !r.Named && !l.noise.proves(r, t, &l.pacer)) {
		l.pacer.refund(r, t) // the next goes early: a limit then rejects again, and a stray does not
		return false
	}
	l.crowd.closes(r, t)
	return true
}

// reopen ends a closure, given when the first request to be accepted was sent.
func (l *learner) reopen(sent limit.Time, t *traffic) {
	if c := &l.pacer.closure; l.pacer.rate == 0 && l.noise.falseAlarm(c, t) {
		*c = closure{}
		return
	}
	l.pacer.reopen(sent, t)
}
