package throttle

import (
	"github.com/throttle/throttle/internal/limit"
)

// A counter holds what one host, or one By key, has spent of one rule.
type counter struct {
	key
	rule     *rule
	limiters limit.Set
	inline   [1]limit.Limiter // holds the usual single limiter next to its counter
	inFlight int
	slots    *slots // nil until its rule has MaxInFlight
	pending  bool   // its limits are being looked up
	meter    limit.Meter
	joint    jointKey     // its place in Budget.joint, if the rule has By
	shared   *sharedLimit // nil without a Store
}

// A jointKey identifies a counter that no single host owns.
type jointKey struct {
	rule string
	by   uint64 // the hash of the By key; 0 for the overflow
}

func newCounter(owner *host, name string, r *rule) *counter {
	c := &counter{rule: r}
	c.limiters = c.inline[:0]
	c.init(c, owner, name)
	c.CountsCalls = r.ignoreCost
	for _, spec := range r.specs {
		c.limiters = append(c.limiters, limit.New(spec, r.since))
	}
	if owner.budget.config.Store != nil {
		c.shared = newSharedLimit(c)
	}
	return c
}

// follow brings c up to date with its rule. It is lazy, so an update need not visit every key.
func (c *counter) follow(r *rule) {
	if r.version <= c.rule.version {
		return
	}
	for _, change := range r.changes {
		if change.version > c.rule.version {
			c.limiters = limit.Retune(c.limiters, change.specs, change.since)
		}
	}
	c.rule, c.CountsCalls = r, r.ignoreCost
	if c.shared != nil {
		c.shared.account.Retune(r.specs)
	}
}

func (c *counter) units(d limit.Demand) (ahead, cost int) {
	if c.rule.ignoreCost {
		return d.Ahead, 1
	}
	return d.Ahead, d.Cost
}

// Ready implements queue.Gate.
func (c *counter) Ready(now limit.Time, d limit.Demand) (limit.Time, limit.Reason) {
	if c.pending {
		return limit.Never, limit.Discovering
	}
	ahead, cost := c.units(d)
	until := c.limiters.Ready(now, ahead, cost)
	if c.leases() {
		return c.shared.ready(now, until, ahead, cost)
	}
	return until, limit.Configured
}

// Take implements queue.Gate.
func (c *counter) Take(now limit.Time, d limit.Demand) limit.Mark {
	_, cost := c.units(d)
	for i := range c.limiters {
		c.limiters[i].Take(now, cost)
	}
	if c.leases() {
		c.shared.account.Take(now, cost)
	}
	c.meter.Add(now, cost)
	if !d.Blind {
		c.inFlight++
	}
	return limit.Mark{}
}

// settle corrects the cost of a request that was admitted at taken.
func (c *counter) settle(now, taken limit.Time, extra int) {
	if c.rule.ignoreCost {
		return
	}
	c.limiters.Settle(now, taken, extra)
	if c.leases() {
		c.shared.settle(now, taken, extra)
	}
}

// full reports whether a leaky bucket has no room for a request that has already claimed it.
func (c *counter) full() bool { return c.rule.maxQueue > 0 && c.waiting() > c.rule.maxQueue }

// waiting counts the requests that need c and have not been admitted, wherever they are parked.
func (c *counter) waiting() int { return c.users - c.inFlight }

func (c *counter) restful(now limit.Time) bool {
	return c.limiters.Full(now) && !c.pending && (c.shared == nil || c.shared.restful(now))
}

func (c *counter) forget() { delete(c.owner.budget.joint, c.joint) }
