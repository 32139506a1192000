package throttle

import (
	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/internal/queue"
)

// slots is the gate of a counter's MaxInFlight. It has a line of its own, so that Wait and Allow,
// which need no slot, do not stand behind those that do.
type slots struct {
	queue.Line
	counter *counter
}

func (c *counter) slotLine() *queue.Line {
	if c.slots == nil {
		c.slots = &slots{counter: c}
		c.slots.Init(c.slots)
	}
	return &c.slots.Line
}

// Ready implements queue.Gate.
func (s *slots) Ready(now limit.Time, _ limit.Demand) (limit.Time, limit.Reason) {
	if c := s.counter; c.rule.maxInFlight > 0 && c.inFlight >= c.rule.maxInFlight {
		return limit.Never, limit.InFlight
	}
	return now, 0
}

// Take implements queue.Gate. The counter counts what is in flight, with or without a cap.
func (*slots) Take(limit.Time, limit.Demand) limit.Mark { return limit.Mark{} }

// Wake implements queue.Gate. A slot is never waited for by the clock.
func (*slots) Wake() {}
