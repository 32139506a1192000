// Package queue decides whose turn it is.
//
// A request needs room in several lines at once, one for each limit that applies to it. It takes
// from all of them or from none, and reserves nothing while it waits. Requests that need the same
// lines at the same priority share a lane, in order of arrival, and a lane is parked at the one
// line that holds its head the longest. So it delays only requests that need that line too, and a
// change of circumstances moves whole lanes, however long they are.
//
// The caller holds the lock of every line involved.
package queue

import (
	"cmp"
	"encoding/binary"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// Priorities is the number of priorities. Priority 0 goes first.
const Priorities = 3

// A Claim is a waiter's need of one line.
type Claim struct {
	Line *Line
	Mark limit.Mark // set on admission
}

// A Hold says what keeps a request from going. Its zero value means that nothing does.
type Hold struct {
	Line   *Line
	Until  limit.Time
	Reason limit.Reason
}

// An Outcome is how a wait ended.
type Outcome uint8

// The outcomes.
const (
	Waiting  Outcome = iota
	Admitted         // it has taken from all its lines
	Hopeless         // it cannot go before its deadline
)

// A Waiter is one request.
type Waiter struct {
	Claims   []Claim
	Cost     int
	Arrival  limit.Time // its place in the order
	Deadline limit.Time
	Booked   limit.Time // when it was admitted, as its lines have it
	Priority uint8
	Blind    bool
	// Distracted is set while its goroutine cannot answer a signal. If it goes stale meanwhile, it keeps
	// its old claims, and holds up nobody on that account.
	Distracted bool

	outcome    Outcome
	signal     chan struct{}
	lane       *lane
	prev, next *Waiter
}

// Try admits w if it can go now without overtaking anyone, and otherwise says what holds it.
func (w *Waiter) Try(now limit.Time) Hold {
	w.outcome = Waiting
	var lag time.Duration
	for _, c := range w.Claims {
		if c.Line.parked != nil {
			return w.Forecast(now, false)
		}
		lag = max(lag, c.Line.lateness(now))
	}
	hold := w.hold(now - lag)
	if hold.Until > now {
		return hold
	}
	w.take(now, hold)
	return Hold{}
}

// Forecast returns what will hold w the longest, and prefers a hold whose end is certain.
// If w is the last to arrive, it counts the waiters that go before it.
func (w *Waiter) Forecast(now limit.Time, last bool) Hold {
	var sure, guess Hold
	for _, c := range w.Claims {
		demand := w.demand()
		if last {
			demand.Ahead = c.Line.ahead(w.Priority)
		}
		until, reason := c.Line.gate.Ready(now, demand)
		if until <= now {
			if c.Line.parked == nil {
				continue
			}
			until, reason = now, cmp.Or(c.Line.parked.reason, limit.Probing)
		}
		longest := &guess
		if reason.Certain() && until > now {
			longest = &sure
		}
		if until > longest.Until {
			*longest = Hold{c.Line, until, reason}
		}
	}
	if sure.Line != nil {
		return sure
	}
	return guess
}

// Signal receives when w's wait has ended or w has gone stale.
func (w *Waiter) Signal() <-chan struct{} { return w.signal }

// Outcome says how w's wait stands.
func (w *Waiter) Outcome() Outcome { return w.outcome }

// Stale reports whether w must Vacate, work out its claims again, and Try.
func (w *Waiter) Stale() bool { return w.lane != nil && w.lane.stale }

func (w *Waiter) demand() limit.Demand {
	return limit.Demand{Cost: w.Cost, Blind: w.Blind, Hurry: w.Arrival + (w.Deadline-w.Arrival)/2}
}

// hold returns the line that is the last to be ready for w, leaving other waiters aside.
func (w *Waiter) hold(from limit.Time) Hold {
	hold := Hold{Until: from}
	for _, c := range w.Claims {
		if until, reason := c.Line.gate.Ready(from, w.demand()); until > hold.Until {
			hold = Hold{c.Line, until, reason}
		}
	}
	return hold
}

// take admits w, at the time when the last of its lines became ready.
func (w *Waiter) take(now limit.Time, last Hold) {
	booked := last.Until
	if last.Line != nil {
		last.Line.lagged = now
	}
	w.Booked, w.outcome = booked, Admitted
	for i := range w.Claims {
		c := &w.Claims[i]
		c.Mark = c.Line.gate.Take(booked, w.demand())
		c.Line.lag = now - booked
	}
}

func (w *Waiter) finish(outcome Outcome) {
	w.lane.remove(w)
	w.outcome = outcome
	w.wake()
}

func (w *Waiter) wake() {
	select {
	case w.signal <- struct{}{}:
	default:
	}
}

// A Queue is a set of waiters that are counted and retired together. Its zero value is empty.
type Queue struct {
	lanes map[string]*lane
	count int
}

// Len returns the number of waiters.
func (q *Queue) Len() int { return q.count }

// Join makes w wait at the line that Try named. Its wait may be over when Join returns.
func (q *Queue) Join(now limit.Time, w *Waiter, at *Line) {
	// A channel is never reused: one made in a testing/synctest bubble cannot leave it.
	w.signal, w.outcome = make(chan struct{}, 1), Waiting

	key := append(make([]byte, 0, 64), w.Priority)
	for _, c := range w.Claims {
		key = binary.AppendUvarint(key, c.Line.id)
	}
	l := q.lanes[string(key)]
	if l == nil {
		if q.lanes == nil {
			q.lanes = map[string]*lane{}
		}
		l = &lane{queue: q, key: string(key), priority: w.Priority, soonest: limit.Never}
		q.lanes[l.key] = l
	}
	l.insert(w)
	if l.line == nil {
		at.park(l)
	}
	l.line.Dispatch(now)
}

// Leave takes w out of its lane, if it is still waiting.
func (w *Waiter) Leave(now limit.Time) {
	if line := w.Vacate(); line != nil {
		line.Dispatch(now)
	}
}

// Vacate is Leave for a waiter that is about to Try or Join again. It returns the line at which w
// was waiting, or nil, and the caller must Dispatch that afterwards.
func (w *Waiter) Vacate() *Line {
	if w.lane == nil {
		return nil
	}
	line := w.lane.line
	w.lane.remove(w)
	return line
}

// Retire makes the waiters that need the given line, or all if it is nil, work out their claims
// again. They are signalled one by one, in order, and hold their places until then.
func (q *Queue) Retire(needing *Line) {
	for key, l := range q.lanes {
		if needing == nil || l.needs(needing) {
			delete(q.lanes, key)
			l.stale = true
			l.prompt()
		}
	}
}
