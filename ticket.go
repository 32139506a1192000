package throttle

import (
	"sync"

	"github.com/throttle/throttle/internal/limit"
	"github.com/throttle/throttle/internal/queue"
)

// A ticket holds the keys that one attempt needs, from its arrival to its end. They cannot be
// evicted meanwhile.
type ticket struct {
	queue.Waiter
	host *host // nil while it holds nothing
	// answered is set while only the response's body keeps it.
	answered bool
	inline   [3]queue.Claim // a rule, a credential and a route
}

var tickets = sync.Pool{New: func() any {
	t := new(ticket)
	t.Claims = t.inline[:0]
	return t
}}

// claim locks the request's host and fills t with the keys that the request needs. It returns the
// time, the rules that it went by and, if t was waiting, the line that it has vacated.
func (t *ticket) claim(b *Budget, r *request) (now limit.Time, rules *ruleSet, vacated *queue.Line) {
	var space [8]match
	for {
		h := t.host
		if h == nil {
			h = b.host(r.host)
		}
		bound := h.bind(r.host)
		matches := r.match(space[:0], bound.rules)
		if !r.served {
			r.identify(h)
		}
		if r.keyed {
			h.shareLock()
		}
		if now = h.lock(); h.evicted {
			h.unlock()
			continue
		}

		if t.host != nil {
			vacated = t.Vacate()
			t.unpin()
		}
		t.host = h
		h.common.users++
		h.common.used = now
		for _, m := range matches {
			if m.by != "" {
				t.claimCounter(now, h.jointCounter(now, bound.rules[m.index], m.by))
			} else {
				t.claimCounter(now, h.counter(now, bound, m.index))
			}
		}
		if !r.served {
			if b.config.Discover != nil && !r.discovering {
				t.pin(now, &h.discovered(now, r).key)
			}
			t.claimQuotas(now, r)
		}
		return now, bound.set, vacated
	}
}

func (t *ticket) claimCounter(now limit.Time, c *counter) {
	t.pin(now, &c.key)
	if c.rule.maxInFlight > 0 && !t.Blind {
		t.Claims = append(t.Claims, queue.Claim{Line: c.slotLine()})
	}
}

func (t *ticket) pin(now limit.Time, k *key) {
	k.users++
	k.used = now
	t.Claims = append(t.Claims, queue.Claim{Line: &k.Line})
}

func (t *ticket) unpin() {
	for i := range t.Claims {
		switch gate := t.Claims[i].Line.Gate().(type) {
		case *counter:
			gate.users--
		case *quota:
			gate.users--
		}
		t.Claims[i].Line = nil
	}
	t.host.common.users--
	t.Claims = t.Claims[:0]
}

// drop lets go of t's keys and unlocks its host.
func (t *ticket) drop() {
	h := t.host
	t.unpin()
	if h.listed && h.queue.Len() == 0 {
		h.listed = false
		h.budget.queued.Delete(h)
	}
	t.host = nil
	h.unlock()
}

// release ends a request that has no reply to learn from, or whose reply has been learned from
// already, and recycles t.
func (t *ticket) release() {
	now := t.host.lock()
	t.Leave(now)
	if t.Outcome() == queue.Admitted && !t.Blind {
		if !t.answered {
			t.abandonQuotas(now)
		}
		t.freeSlots(now)
	}
	t.recycle()
}

// recycle drops t, which unlocks its host, and returns it to the pool.
func (t *ticket) recycle() {
	t.answered, t.Distracted = false, false
	t.drop()
	tickets.Put(t)
}

// freeSlots takes the request out of its counters' flight.
func (t *ticket) freeSlots(now limit.Time) {
	for _, claim := range t.Claims {
		if c, ok := claim.Line.Gate().(*counter); ok {
			c.inFlight--
		}
	}
	t.dispatch(now)
}

func (t *ticket) dispatch(now limit.Time) {
	for _, claim := range t.Claims {
		claim.Line.Dispatch(now)
		if c, ok := claim.Line.Gate().(*counter); ok && c.slots != nil { // the cap may be newer than the request
			c.slots.Dispatch(now)
		}
	}
}
