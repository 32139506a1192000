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
	Waiting   Outcome = iota
	Admitted          // it has taken from all its lines
	Hopeless          // it cannot go before its deadline
	Dissolved         // it must work out its claims again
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

	outcome    Outcome
	done       chan struct{}
	lane       *lane
	prev, next *Waiter
}

// Try admits w if it can go now without overtaking anyone, and otherwise says what holds it.
func (w *Waiter) Try(now limit.Time) Hold {
	var lag time.Duration
	for _, c := range w.Claims {
		if c.Line.parked != nil {
			return w.Forecast(now)
		}
		lag = max(lag, c.Line.lag)
	}
	hold := w.hold(now - lag)
	if hold.Until > now {
		return hold
	}
	w.take(now, hold.Until)
	return Hold{}
}

// Forecast returns what will hold w the longest, counting the waiters that go before it.
// It prefers a hold whose end is certain.
func (w *Waiter) Forecast(now limit.Time) Hold {
	var sure, guess Hold
	for _, c := range w.Claims {
		demand := w.demand()
		ahead := c.Line.ahead(w.Priority)
		if demand.Ahead = ahead.cost; c.Line.CountsCalls {
			demand.Ahead = ahead.calls
		}
		until, reason := c.Line.gate.Ready(now, demand)
		if until <= now {
			if c.Line.parked == nil {
				continue
			}
			until, reason = now, c.Line.parked.reason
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

// Done is signalled when w's wait ends.
func (w *Waiter) Done() <-chan struct{} { return w.done }

// Outcome says how w's wait ended. It may be read without the lock once Done is signalled.
func (w *Waiter) Outcome() Outcome { return w.outcome }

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

func (w *Waiter) take(now, booked limit.Time) {
	w.Booked = booked
	for i := range w.Claims {
		c := &w.Claims[i]
		c.Mark = c.Line.gate.Take(booked, w.demand())
		c.Line.lag = now - booked
	}
}

func (w *Waiter) finish(outcome Outcome) {
	w.lane.remove(w)
	w.outcome = outcome
	w.done <- struct{}{}
}

// A Queue is a set of waiters that are counted and dissolved together. Its zero value is empty.
type Queue struct {
	lanes map[string]*lane
	count int
}

// Len returns the number of waiters.
func (q *Queue) Len() int { return q.count }

// Join makes w wait at the line that Try named. Its wait may be over when Join returns.
func (q *Queue) Join(now limit.Time, w *Waiter, at *Line) {
	// A channel is never reused: one made in a testing/synctest bubble cannot leave it.
	w.done, w.outcome = make(chan struct{}, 1), Waiting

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

// Leave takes w out of its lane. If it reports false, the wait has ended or is about to, and the
// caller must receive from Done.
func (w *Waiter) Leave(now limit.Time) bool {
	if w.lane == nil || w.lane.line == nil {
		return false
	}
	line := w.lane.line
	w.lane.remove(w)
	line.Dispatch(now)
	return true
}

// Dissolve ends the waits that need the given line, or all of them if it is nil. To keep their
// order, each waiter is woken by the one before it: see Successor.
func (q *Queue) Dissolve(now limit.Time, needing *Line) {
	var vacated []*Line
	for _, l := range q.lanes {
		if needing == nil || l.needs(needing) {
			vacated = append(vacated, l.line)
			l.dissolve()
		}
	}
	for _, line := range vacated {
		line.Dispatch(now)
	}
}

// Successor detaches a waiter whose outcome is Dissolved from its old lane, and returns the
// waiter that stood behind it, or nil. The caller must Resume that one, once it has itself been
// admitted, queued again or given up.
func (w *Waiter) Successor() *Waiter {
	next := w.next
	w.lane, w.prev, w.next = nil, nil, nil
	return next
}

// Resume wakes a waiter of a dissolved lane. It needs no lock, and does nothing if w is nil.
func (w *Waiter) Resume() {
	if w != nil {
		w.outcome = Dissolved
		w.done <- struct{}{}
	}
}
