// Package adapt holds what replies have taught about one quota of one provider, in three parts:
//
//   - pause.go stops all requests after a rejection, and lets them out again by degrees.
//   - quota.go follows a limit that the provider reports.
//   - learner.go finds a limit that the provider reveals only by rejecting requests.
//
// A request goes when all three agree. docs/learning.md explains the methods.
//
// Nothing here reads a clock, locks, waits or draws a random number: callers pass the time in and
// serialise their calls.
package adapt

import (
	"time"

	"github.com/throttle/throttle/internal/header"
	"github.com/throttle/throttle/internal/limit"
)

// A Kind is what became of a request.
type Kind uint8

// The kinds of reply.
const (
	Lost     Kind = iota // there was no reply, or one that says nothing about the limit
	Accepted             // the limit let it through
	Rejected             // the limit turned it away
	Shed                 // a 503, which may be a rejection or a fault
)

// A Reply is one finished request.
type Reply struct {
	limit.Mark
	Sent, Received limit.Time
	Cost           int
	Kind           Kind
	Pause          time.Duration   // how long the provider said to stay away, or 0
	Named          bool            // the provider said that a limit rejected it, so it is no stray
	Crowded        bool            // the provider blamed concurrency
	Informed       bool            // another State has taken its reading
	Reading        *header.Reading // may be nil
	// Drift is how far the time of day is ahead of Received. It stands in for a missing Date.
	Drift time.Duration

	overheard bool // so its Serial is its place among the replies, not among the requests
}

func (r *Reply) latency() time.Duration { return r.Received.Sub(r.Sent) }

// blur returns how much of the pause may be due to rounding.
func (r *Reply) blur() time.Duration {
	if r.Pause%time.Second != 0 {
		return 0
	}
	return min(r.Pause, time.Second)
}

func (r *Reply) turnedAway() bool { return r.Kind == Rejected || r.Kind == Shed }

func (r *Reply) reports() bool { return r.Reading != nil && len(r.Reading.Quotas()) > 0 }

// failedBehindLimit reports whether r is a 503 that no limit sent: its count has room, or it took
// several times as long as rejections do.
func (r *Reply) failedBehindLimit(t *traffic) bool {
	const slow = 4
	if r.Kind != Shed || r.Pause > 0 {
		return false
	}
	if r.reports() {
		return !r.Reading.Spent()
	}
	return t.bounce > 0 && r.latency() > slow*t.bounce
}

// A State answers whether a request may go to one quota. Its zero value knows nothing yet.
type State struct {
	traffic traffic
	pause   pause
	reports *reports // nil until a quota is reported
	learner *learner // nil until a rejection that no reported quota explains
}

// forgetAfter is the silence after which a learned limit is more likely wrong than right.
const forgetAfter = 30 * time.Minute

// Ready returns when a request may go and, if that is after now, why not sooner.
func (s *State) Ready(now limit.Time, d limit.Demand) (limit.Time, limit.Reason) {
	h := s.pause.hold(now, d, &s.traffic)
	if s.reports != nil {
		for _, q := range s.reports.quotas {
			h = h.or(q.hold(now, d, &s.traffic), now)
		}
	}
	if s.learner != nil {
		h = h.or(s.learner.hold(d, &s.traffic), now)
	}
	if h.until <= now {
		return now, 0
	}
	return h.until, h.reason
}

// Take records that a request goes now.
func (s *State) Take(now limit.Time, d limit.Demand) limit.Mark {
	t := &s.traffic
	if s.learner != nil && now.Sub(max(t.lastSent, s.pause.until)) > forgetAfter {
		s.learner, s.pause = nil, pause{cut: t.sent}
	}
	if reopened := s.pause.take(d, t); reopened {
		s.reopen(t.lastSent, s.pause.stragglers < manyStragglers)
	}
	if s.reports != nil {
		for _, q := range s.reports.quotas {
			q.take(now, d, t)
		}
	}
	if s.learner != nil {
		s.learner.take(now, d, s.reports.rate(now), t)
	}
	return t.take(now, d)
}

// Finish records the end of a request that Take admitted.
func (s *State) Finish(reply *Reply) {
	r, t := *reply, &s.traffic
	if r.failedBehindLimit(t) {
		r.Kind = Lost
	}
	t.finish(&r)
	if s.reports == nil && r.reports() {
		s.reports = new(reports)
	}
	explained := s.reports != nil && r.Reading != nil && s.reports.observe(&r, t)
	if r.turnedAway() {
		s.rejected(&r, explained)
		return
	}
	if reopened := s.pause.answered(&r, explained || r.Informed); reopened {
		s.reopen(r.Sent, true)
	}
	if r.Kind == Accepted && (r.Pause > 0 || s.reports.releasedBy(&r)) { // as by a redirect, or to open by degrees
		s.Pause(r.Received.Add(r.Pause))
	}
}

func (s *State) rejected(r *Reply, explained bool) {
	t, rest := &s.traffic, shortestRest
	if !r.After(s.pause.cut) { // it left before we knew, so it shows nothing new but the time that it names
		s.pause.until = max(s.pause.until, r.Received.Add(r.Pause))
		s.pause.stragglers++
		return
	}
	if !explained {
		if s.learner == nil {
			s.learner = new(learner)
		}
		if proven := s.learner.proves(r, s.pause.closed(), t); !proven {
			s.pause.answered(r, false)
			return
		}
		rest = s.learner.pacer.close(r, t)
	}
	s.pause.close(r, rest, t)
}

// reopen follows the first request that is accepted after a closure. A count that has just let many
// go in vain is not trusted to set the pace until a reply has renewed it.
func (s *State) reopen(sent limit.Time, trusted bool) {
	paced := trusted && s.reports != nil
	if l := s.learner; l != nil && l.pacer.closed() { // no count will keep this limit
		l.reopen(sent, &s.traffic)
		paced = l.pacer.rate > 0
	}
	if paced {
		s.pause.openWide()
	}
}

// Overhear records the reply to a request that was admitted elsewhere, since it was not yet known
// to draw on this quota.
func (s *State) Overhear(r Reply) {
	r.Mark = s.Take(r.Sent, limit.Demand{Cost: r.Cost, Since: r.Sent})
	r.Crowd, r.overheard = r.Serial-1, true // any of the earlier ones may have been in flight with it
	s.Finish(&r)
}

// Pause holds all requests until the given time, as if the provider had said so.
func (s *State) Pause(until limit.Time) { s.pause.shut(until, &s.traffic) }

// Forget drops all that was stated about the future, so that one request can ask again.
func (s *State) Forget(now limit.Time) {
	s.reports, s.learner, s.pause = nil, nil, pause{}
	s.Pause(now)
}

// Restart drops all but how long rejections take. Many calls may be waiting by now, and with that
// known even those in a hurry go by degrees.
func (s *State) Restart() {
	*s = State{traffic: traffic{bounce: s.traffic.bounce, overdue: s.traffic.overdue}}
}

// A hold is one part's answer to a request. Its zero value lets the request go.
type hold struct {
	until  limit.Time
	reason limit.Reason
}

// or returns the hold that says more at now: one whose end is certain, or else the longer.
func (h hold) or(other hold, now limit.Time) hold {
	switch {
	case other.until <= now:
		return h
	case h.until <= now:
		return other
	case h.reason.Certain() && !other.reason.Certain():
		return h
	case other.reason.Certain() && !h.reason.Certain(), other.until > h.until:
		return other
	}
	return h
}

// callsAhead estimates how many requests go before the one that asks.
func callsAhead(d limit.Demand) float64 { return float64(d.Ahead) / float64(max(1, d.Cost)) }

func scale(d time.Duration, by float64) time.Duration { return limit.Seconds(d.Seconds() * by) }
