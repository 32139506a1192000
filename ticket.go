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
	inline   [2]queue.Claim
}

var tickets = sync.Pool{New: func() any {
	t := new(ticket)
	t.Claims = t.inline[:0]
	return t
}}

// claim locks the request's host, fills t with the keys that the request needs, and returns the
// time and the rules that it went by.
func (t *ticket) claim(b *Budget, r *request) (limit.Time, *ruleSet) {
	var space [8]match
	for {
		h := b.host(r.host)
		bound := h.bind(r.host)
		matches := r.match(space[:0], bound.rules)
		if !r.served {
			r.identify(h)
		}
		for _, m := range matches {
			if m.by != "" {
				r.keyed = true
				h.join()
			}
		}

		now := h.lock()
		if h.evicted {
			h.unlock()
			continue
		}
		t.host = h
		h.common.users++
		h.common.used = now
		for _, m := range matches {
			if m.by != "" {
				t.hold(now, &h.jointCounter(now, bound.rules[m.index], m.by).key)
			} else {
				t.hold(now, &h.counter(bound, m.index).key)
			}
		}
		if !r.served {
			if b.config.Discover != nil && !r.discovering {
				t.hold(now, &h.discovered(now, r).key)
			}
			t.claimQuotas(now, r)
		}
		return now, bound.set
	}
}

func (t *ticket) hold(now limit.Time, k *key) {
	k.users++
	k.used = now
	t.Claims = append(t.Claims, queue.Claim{Line: &k.Line})
}

// drop lets go of t's keys and unlocks its host.
func (t *ticket) drop() {
	h := t.host
	for i := range t.Claims {
		keyOf(t.Claims[i].Line).users--
		t.Claims[i].Line = nil
	}
	h.common.users--
	if h.listed && h.queue.Len() == 0 {
		h.listed = false
		h.budget.busy.Delete(h)
	}
	t.host, t.Claims = nil, t.Claims[:0]
	h.unlock()
}

// release ends an admitted request that has no reply to learn from, or whose reply has been
// learned from already, and recycles t.
func (t *ticket) release() {
	now := t.host.lock()
	if !t.Blind {
		if !t.answered {
			t.abandonQuotas(now)
		}
		t.freeSlots(now)
	}
	t.answered = false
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
	}
}
