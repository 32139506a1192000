package throttle

import (
	"context"
	"fmt"

	"github.com/throttle/throttle/internal/lease"
	"github.com/throttle/throttle/internal/limit"
)

// A sharedLimit makes a counter's requests draw on leases from the store. The counter's own
// limiters still apply, so one process never exceeds a limit whatever the store says.
type sharedLimit struct {
	link
	counter *counter
	account lease.Account

	need     int        // the cost of the first waiter
	deadline limit.Time // the latest among the waiters
	urgent   bool       // a request waits for the store alone, though perhaps at another gate
	several  bool       // a waiter needs another rule's lease too
}

func newSharedLimit(c *counter) *sharedLimit {
	s := &sharedLimit{counter: c, account: lease.NewAccount(c.rule.specs, &c.owner.budget.share)}
	s.link = link{key: &c.key, errand: s}
	return s
}

// awaitsStore tells the shared limits of a request that is held, and reports whether the store is
// all that holds it.
func (t *ticket) awaitsStore(now limit.Time, r *request) bool {
	asking := t.Forecast(now, !r.placed()).Reason == limit.Syncing
	shared := make([]*sharedLimit, 0, 8)
	for _, claim := range t.Claims {
		if c, ok := claim.Line.Gate().(*counter); ok && c.leases() {
			shared = append(shared, c.shared)
		}
	}
	for _, s := range shared {
		if s.counter.waiting() == 1 {
			s.deadline, s.several = 0, false
		}
		s.deadline = max(s.deadline, min(t.Deadline, r.deadline(now)))
		s.urgent = s.urgent || asking
		s.several = s.several || len(shared) > 1
	}
	return asking
}

func (c *counter) leases() bool { return c.shared != nil && len(c.limiters) > 0 }

// pin keeps a lease from lapsing while its request waits for another. Otherwise two busy rules could
// each lapse during the wait for the other, for ever.
func (s *sharedLimit) pin() { s.account.Pin(s.several && s.counter.waiting() > 0) }

// ready is Ready for a request that the counter's own limiters let go at own.
func (s *sharedLimit) ready(from, own limit.Time, ahead, cost int) (limit.Time, limit.Reason) {
	s.pin()
	if until, ok := s.account.Ready(from, cost); ok {
		return max(own, until), limit.Configured
	}
	// The queue asks about a moment ago, and admits at any time that has come since. The times
	// below admit nothing, so they must be truly ahead.
	now := max(from, s.budget().now())
	if ahead == 0 {
		s.need = cost
	}
	if until := s.account.Barred(now, cost, ahead > 0); until > now {
		return max(own, until), limit.Configured
	}
	if own > now {
		if ahead == 0 && s.counter.Len() > 0 && own < now+storeGuess {
			s.start(now) // so that the round trip passes during the wait
		}
		return own, limit.Configured
	}
	if until, reason, alone := s.consult(now); !alone {
		return until, reason
	}
	return max(own, s.account.ReadyAlone(from, ahead, cost)), limit.Configured
}

func (s *sharedLimit) settle(now, taken limit.Time, extra int) {
	s.account.Settle(now, taken, extra)
	s.start(now)
}

func (s *sharedLimit) restful(now limit.Time) bool { return s.account.Restful(now) }

func (s *sharedLimit) prepare(now limit.Time, probe bool) storeCall {
	c, urgent := s.counter, s.urgent
	if s.urgent = false; !c.leases() {
		return nil
	}
	s.pin()
	var demand lease.Demand
	if c.Len() > 0 || urgent && c.waiting() > 0 {
		demand = lease.Demand{Need: s.need, Waiters: c.waiting(), Deadline: s.deadline}
	}
	ask, ok := s.account.Ask(now, demand, probe)
	if !ok {
		return nil
	}
	// Unnamed rules for "*.example.com" and for any host give their counters the same name.
	claim := Claim{
		Key: c.name + "@" + digest(c.rule.id), Limits: limitsOf(c.rule.specs),
		Need: ask.Need, Want: ask.Want, Patience: ask.Patience, Spread: ask.Spread,
		Owed: ask.Owed, Refund: ask.Refund, Unused: ask.Unused, Age: ask.Age,
	}
	return func(ctx context.Context, store Store) (func(limit.Time), error) {
		g, err := store.Lease(ctx, claim)
		if err == nil && !g.answers(&claim) {
			err = fmt.Errorf("the store's grant %+v does not answer its claim", g)
		}
		return func(now limit.Time) { s.account.Receive(now, lease.Grant(g)) }, err
	}
}

func (s *sharedLimit) fail() { s.account.Fail() }

func (s *sharedLimit) due(now limit.Time) limit.Time {
	if !s.counter.leases() {
		return limit.Never
	}
	return s.account.Due(now)
}

// answers keeps a faulty store from making a process spin or overflow.
func (g *Grant) answers(c *Claim) bool {
	granted := g.Units >= c.Need && g.Units <= c.Want
	refused := g.Units == 0 && g.Wait > 0
	return (granted || refused) && len(g.Left) == len(c.Limits) &&
		min(g.Wait, g.Spread, g.Expires) >= 0 && max(g.Wait, g.Spread, g.Expires) <= 2*limit.Longest
}

func limitsOf(specs []limit.Spec) []Limit {
	limits := make([]Limit, len(specs))
	for i, s := range specs {
		limits[i] = Limit{N: s.N, Per: s.Per, Burst: s.Burst, Algorithm: Algorithm(s.Algorithm)}
	}
	return limits
}
