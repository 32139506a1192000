package queue

import (
	"container/heap"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// A Gate is a limit of any kind.
type Gate interface {
	// Ready returns when the demand may go and, if that is after now, why not sooner.
	// It may be asked about a moment ago, and any time that has come since admits the request.
	Ready(now limit.Time, d limit.Demand) (limit.Time, limit.Reason)
	// Take spends the demand.
	Take(now limit.Time, d limit.Demand) limit.Mark
	// Wake is called from a timer, with no lock held. It must lock the line and call Dispatch.
	Wake()
}

// A Line is the place where requests wait for one gate.
type Line struct {
	// CountsCalls is set if the gate takes 1 for each request, whatever its cost.
	CountsCalls bool

	gate   Gate
	id     uint64
	parked *parking      // nil while nobody waits here
	lag    time.Duration // how long after its due time the last request went
	lagged limit.Time    // when a request last went that this line had held
}

type parking struct {
	lanes  [Priorities]lanes
	load   [Priorities]load
	passed [Priorities]uint8 // admissions since each priority's last turn

	timer  *time.Timer
	due    limit.Time
	reason limit.Reason

	soonest limit.Time // no deadline here is earlier
	checked limit.Time // deadlines have been compared with this time
}

const (
	// maxLag is how late a timer may fire and have its requests booked when they were due.
	// Without that, a burst of 1 would lose throughput to every late wake.
	maxLag = 4 * time.Millisecond

	// maxPassed is how often a priority is passed over before its turn comes. With two priorities
	// due at once, each still gets one slot in ten.
	maxPassed = 8

	// recheckAfter spaces out the walks over all deadlines, so that they cost little per admission.
	recheckAfter = time.Second
)

var lineCount atomic.Uint64

// Init ties l to its gate.
func (l *Line) Init(gate Gate) { l.gate, l.id = gate, lineCount.Add(1) }

// Gate returns the gate that l waits for.
func (l *Line) Gate() Gate { return l.gate }

// lateness returns how far behind the clock requests may be booked. It lapses once the line has
// stopped holding any.
func (l *Line) lateness(now limit.Time) time.Duration {
	if now-l.lagged > maxLag {
		return 0
	}
	return l.lag
}

// Len returns the number of requests that wait here.
func (l *Line) Len() (calls int) {
	if l.parked != nil {
		for _, each := range l.parked.load {
			calls += int(each.calls)
		}
	}
	return calls
}

// ahead returns the least that the gate must admit before a new waiter's turn.
func (l *Line) ahead(priority uint8) int {
	if l.parked == nil {
		return 0
	}
	var higher load
	for _, each := range l.parked.load[:priority] {
		higher.add(each, +1)
	}
	// Higher priorities pass each of its own only so many times.
	sum := l.parked.load[priority]
	if passing := min(higher.calls, (maxPassed-1)*sum.calls); passing > 0 {
		sum.add(load{passing, higher.cost / higher.calls * passing}, +1)
	}
	if l.CountsCalls {
		return int(sum.calls)
	}
	return int(min(sum.cost, math.MaxInt))
}

// Dispatch admits the waiters that can go. Call it whenever the gate may have changed its mind.
func (l *Line) Dispatch(now limit.Time) {
	if l.parked != nil {
		l.dispatch(now)
	}
}

func (l *Line) dispatch(now limit.Time) {
	p := l.parked
	if p.due <= now {
		l.lag, l.lagged, p.due = min(now-p.due, maxLag), now, limit.Never
	}
	var moved []*Line
	for lane := p.next(); lane != nil; lane = p.next() {
		w := lane.head
		if lane.stale && !w.Distracted { // it has been prompted, and will dispatch again
			break
		}
		hold := w.hold(now - l.lateness(now))
		if hold.Until <= now {
			if other := lane.yieldsAt(); other != nil {
				hold = Hold{Line: other, Until: limit.Never}
			}
		}
		if hold.Until <= now {
			w.take(now, hold)
			p.served(lane.priority)
			w.finish(Admitted)
			continue
		}
		if hold.Line != l {
			l.unpark(lane)
			hold.Line.park(lane)
			if len(moved) == 0 || moved[len(moved)-1] != hold.Line {
				moved = append(moved, hold.Line)
			}
			continue
		}
		if hold.Reason.Certain() && p.dropHopeless(w, hold.Until) {
			continue
		}
		l.sleep(now, hold)
		break
	}
	if p.next() == nil {
		if p.timer != nil {
			p.timer.Stop()
		}
		l.parked = nil
	}
	for _, line := range moved {
		line.Dispatch(now)
	}
}

// yieldsAt returns another line of the lane's at which it is somebody else's turn, if there is one.
func (l *lane) yieldsAt() *Line {
	owed := l.line.parked.passed[l.priority] >= maxPassed // or two lines could send it to and fro for ever
	for _, c := range l.head.Claims {
		if c.Line == l.line || c.Line.parked == nil {
			continue
		}
		first := c.Line.parked.next()
		if first != nil && (first.priority < l.priority && !owed || first.priority == l.priority && first.head.Arrival < l.head.Arrival) {
			return c.Line
		}
	}
	return nil
}

func (l *Line) sleep(now limit.Time, hold Hold) {
	p := l.parked
	p.reason = hold.Reason
	if hold.Until == p.due {
		return
	}
	p.due = hold.Until
	if p.timer == nil {
		p.timer = time.AfterFunc(p.due-now, l.gate.Wake)
	} else {
		p.timer.Reset(p.due - now)
	}
	if p.due == limit.Never {
		p.timer.Stop()
	}
}

func (l *Line) park(lane *lane) {
	if l.parked == nil {
		l.parked = &parking{due: limit.Never, soonest: limit.Never}
	}
	p := l.parked
	lane.line = l
	heap.Push(&p.lanes[lane.priority], lane)
	p.load[lane.priority].add(lane.load, +1)
	p.soonest = min(p.soonest, lane.soonest)
}

func (l *Line) unpark(lane *lane) {
	heap.Remove(&l.parked.lanes[lane.priority], lane.index)
	l.parked.load[lane.priority].add(lane.load, -1)
	lane.line = nil
}

// next returns the lane whose turn it is, or nil.
func (p *parking) next() *lane {
	var first *lane
	for priority, lanes := range p.lanes {
		if len(lanes) > 0 && (first == nil || p.passed[priority] >= maxPassed && p.passed[priority] > p.passed[first.priority]) {
			first = lanes[0]
		}
	}
	return first
}

func (p *parking) served(priority uint8) {
	p.passed[priority] = 0
	for lower := priority + 1; lower < Priorities; lower++ {
		if len(p.lanes[lower]) > 0 {
			p.passed[lower] = min(p.passed[lower]+1, 2*maxPassed)
		}
	}
}

// dropHopeless ends the waits that cannot be over in time, given that head is held until then.
// It reports whether it may have ended any.
func (p *parking) dropHopeless(head *Waiter, until limit.Time) bool {
	if head.Deadline < until {
		head.finish(Hopeless)
		return true
	}
	if until <= p.soonest || until < p.checked+recheckAfter {
		return false
	}
	soonest := limit.Never
	for _, lanes := range p.lanes {
		for _, lane := range slices.Clone(lanes) {
			lane.dropHopeless(until)
			soonest = min(soonest, lane.soonest)
		}
	}
	p.soonest, p.checked = soonest, until
	return true
}
