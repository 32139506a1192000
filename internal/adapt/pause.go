package adapt

import (
	"cmp"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// A pause shuts on a rejection and opens by degrees. At the start and after each rest one request
// goes alone, so that a provider that is still closed turns away one and not a crowd. The time from
// the first rejection to the next acceptance is a closure.
type pause struct {
	until limit.Time // nothing goes before this
	since limit.Time // when the present closure began, or 0
	cut   int64      // the last request sent before it shut
	out   int64      // requests since then that await a reply
	extra int64      // how many more than one may be out

	stragglers int64 // requests that were on their way when it shut, and were rejected too
}

const (
	// shortestRest also keeps Retry-After: 0 from spinning.
	shortestRest = 50 * time.Millisecond
	// longestRest is long enough to get out of a window that counts the probes too.
	longestRest = 2 * time.Minute
	// A rest is a share of the closure so far, which bounds both the probes and the time lost.
	restShare = 0.2

	// Until a rejection has been timed, more requests go after firstPatience with no reply, so that a
	// slow or hanging one holds nobody for long. They then double in steps, within the time of a
	// reply if that lies between laterPatience and firstPatience.
	firstPatience, laterPatience, steps = 340 * time.Millisecond, 100 * time.Millisecond, 8

	// Beyond smallCrowd only every other reply lets one more out: most bursts end near there, and
	// all that is out then is rejected.
	smallCrowd = 4
	wideOpen   = 1 << 30

	// manyStragglers are more than chance or a neighbour would cause.
	manyStragglers = 8
)

func (p *pause) closed() bool { return p.since != 0 }

func (p *pause) hold(now limit.Time, d limit.Demand, t *traffic) hold {
	switch {
	case now < p.until:
		return hold{p.until, limit.Paused}
	case p.out <= p.extra || d.NoReply:
		return hold{}
	case t.bounce > 0: // a request that has outlasted two rejections counts as accepted
		return hold{t.lastSent.Add(t.overdue), limit.Probing}
	case p.extra > 0:
		doubling := min(max(t.latency.Mean(), laterPatience), firstPatience)
		return hold{min(d.Hurry, t.lastSent.Add(doubling*time.Duration(1+p.out/steps)/time.Duration(p.out))), limit.Probing}
	}
	return hold{min(d.Hurry, t.lastSent.Add(firstPatience)), limit.Probing}
}

// take reports whether the silence of the last request has ended a closure.
func (p *pause) take(d limit.Demand, t *traffic) (reopened bool) {
	if d.NoReply {
		return false
	}
	if p.out > p.extra {
		if t.bounce > 0 {
			p.out, p.extra = 0, min(p.extra+1+p.extra/2, wideOpen)
		} else {
			p.extra = min(p.out+p.out/steps, wideOpen)
		}
		reopened, p.since = p.closed(), 0
	}
	p.out++
	return reopened
}

// answered takes in a reply that shuts nothing, and reports whether it has ended a closure. An
// informed one brings a count, which can take over at the start.
func (p *pause) answered(r *Reply, informed bool) (reopened bool) {
	if !r.After(p.cut) {
		return false
	}
	p.out = max(0, p.out-1)
	if r.Kind != Accepted || r.Sent < p.since { // one that is overheard may be older than the closure
		return false
	}
	if informed && p.until == 0 {
		p.openWide()
	} else if p.extra < smallCrowd || r.Serial%2 == 0 {
		p.extra = min(p.extra+1, wideOpen)
	}
	reopened, p.since = p.closed(), 0
	return reopened
}

func (p *pause) openWide() { p.extra = wideOpen }

// close shuts for the time that a rejection names, or else for a rest of at least that long.
func (p *pause) close(r *Reply, rest time.Duration, t *traffic) {
	if !p.closed() {
		p.since, p.stragglers = r.Sent, 0
	}
	rest = min(max(rest, scale(r.Received.Sub(p.since), restShare)), longestRest)
	p.shut(r.Received.Add(cmp.Or(r.Pause, rest)), t)
}

func (p *pause) shut(until limit.Time, t *traffic) {
	p.until, p.cut, p.out, p.extra = max(p.until, until), t.sent, 0, 0
}
