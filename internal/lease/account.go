package lease

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

const (
	// A unit lives for a twentieth of the shortest Per, within these bounds.
	lifePerSpan  = 20
	shortestLife = 50 * time.Millisecond
	longestLife  = time.Second

	// grace lets a grant be used even if its window ends before the answer can arrive.
	grace = 5 * time.Millisecond

	// horizon is how far ahead units are booked. A process that has been refused for longer may
	// book as far ahead as it has waited, so that a nearer one cannot win every race.
	horizon = 10 * time.Second

	// A refusal is believed for this long, since others may give units back.
	belief = time.Second

	// Of what a limit has left, a lease takes at most so much for requests that wait, and so much
	// for those that are merely expected.
	waitingPart  = 1.0 / 2
	expectedPart = 1.0 / 8
)

// A Demand describes the requests that wait. Its zero value means that none does.
type Demand struct {
	Need     int // the cost of the first
	Waiters  int
	Deadline limit.Time // the latest of theirs
}

// An Ask is the numbers of a throttle.Claim.
type Ask struct {
	Need, Want       int
	Patience, Spread time.Duration
	Owed             []int
	Refund, Unused   int
	Age              time.Duration
}

// A Grant is a throttle.Grant.
type Grant struct {
	Units                 int
	Wait, Spread, Expires time.Duration
	Left                  []int
	Total                 int64
}

// An Account is one process's dealings with the store over one key.
type Account struct {
	specs []limit.Spec
	life  time.Duration
	lease lease
	debts debts
	share share
	alone *fallback // from when the store fails until it has heard what was spent meanwhile

	// The last ask.
	ask     Ask
	asked   limit.Time
	probing bool
	stale   bool // it was for other limits

	// The last answer.
	heard   limit.Time
	left    []int
	barred  limit.Time // when the units that it refused will be there
	refused int        // how many those were
	starved limit.Time // when the present run of refusals began, or 0
}

// debts are the corrections that the store has yet to hear of.
type debts struct {
	extra, refund, unused int
	since                 limit.Time // no refunded or unused unit was granted earlier
}

func (d *debts) credit(to *int, units int, granted limit.Time) {
	if units > 0 {
		*to, d.since = add(*to, units), min(cmp.Or(d.since, granted), granted)
	}
}

// add stops where an int does on any platform.
func add(a, b int) int { return int(min(int64(a)+int64(b), math.MaxInt32)) }

// NewAccount returns an account that has not asked yet.
func NewAccount(specs []limit.Spec, usual *Usual) Account {
	a := Account{share: share{usual: usual}}
	a.Retune(specs)
	return a
}

// Retune changes the limits. Units leased under the old ones are given back.
func (a *Account) Retune(specs []limit.Spec) {
	if slices.Equal(specs, a.specs) {
		return
	}
	a.giveBack()
	a.specs, a.life, a.stale = specs, longestLife, true
	a.left, a.barred, a.alone = nil, 0, nil
	for _, s := range specs {
		a.life = min(a.life, max(shortestLife, s.Per/lifePerSpan))
	}
}

// Pin says whether a lease that has not been touched should keep its first request's units.
func (a *Account) Pin(pinned bool) { a.lease.pinned = pinned }

// Ready returns when cost may go on the lease, or false if that does not cover it.
func (a *Account) Ready(now limit.Time, cost int) (limit.Time, bool) {
	if cost == 0 {
		return now, true
	}
	return a.lease.ready(now, cost)
}

// Barred returns a time, perhaps past, before which it is no use to ask for cost.
func (a *Account) Barred(now limit.Time, cost int, behindOthers bool) limit.Time {
	if behindOthers || cost >= a.refused && now < a.heard+belief {
		return max(a.lease.start, a.barred)
	}
	return a.lease.start
}

// ReadyAlone returns when cost may go while the store is down, if ahead units go first.
func (a *Account) ReadyAlone(now limit.Time, ahead, cost int) limit.Time {
	if a.alone == nil {
		a.alone = newFallback(a.specs, a.share.value(), a.left, min(now, a.heard))
	}
	return a.alone.limiters.Ready(now, ahead, cost)
}

// Take spends a cost that Ready or ReadyAlone has allowed.
func (a *Account) Take(now limit.Time, cost int) {
	if _, covered := a.lease.ready(now, cost); !covered && a.alone != nil {
		a.alone.take(now, cost)
	} else if cost > 0 {
		a.lease.take(now, cost)
	}
}

// Settle corrects the cost of a request admitted at taken by extra units, which may be negative.
func (a *Account) Settle(now, taken limit.Time, extra int) {
	switch {
	case a.alone != nil:
		a.alone.settle(now, taken, extra)
	case extra > 0:
		a.debts.extra = add(a.debts.extra, extra)
	case slices.ContainsFunc(a.specs, isWindow):
		a.debts.credit(&a.debts.refund, -extra, a.grantedBefore(taken))
	default: // a bucket does not ask when, and an old date would cost it the unused units
		a.debts.credit(&a.debts.refund, -extra, now)
	}
}

// grantedBefore returns the earliest that a unit spent at taken can have been granted.
func (a *Account) grantedBefore(taken limit.Time) limit.Time {
	if taken >= a.lease.start && a.lease.units > 0 {
		return a.lease.booked
	}
	return taken - a.life
}

func isWindow(s limit.Spec) bool { return s.Algorithm >= limit.FixedWindow }

func (a *Account) giveBack() {
	a.debts.credit(&a.debts.unused, a.lease.units-a.lease.spent, a.lease.booked)
	a.lease = lease{}
}

// Ask returns what to send to the store, or false if there is no need. Receive or Fail must follow.
// A probe only finds out whether the store is back.
func (a *Account) Ask(now limit.Time, d Demand, probe bool) (Ask, bool) {
	a.ask, a.asked, a.probing, a.stale = Ask{}, now, probe, false
	if probe {
		return a.ask, true
	}
	if _, covered := a.Ready(now, d.Need); !covered && a.Barred(now, d.Need, false) <= now {
		patience := max(0, min(d.Deadline-now, max(horizon, now-cmp.Or(a.starved, now))))
		a.ask = Ask{Need: d.Need, Want: a.want(now, d), Patience: patience, Spread: min(patience, a.life/2)}
		a.giveBack()
	} else if a.lease.units > a.lease.spent && a.lease.left(now) <= 0 {
		a.giveBack()
	}
	if a.ask.Need == 0 && a.debts == (debts{}) && a.alone == nil {
		return a.ask, false
	}

	a.ask.Refund, a.ask.Unused, a.ask.Age = a.debts.refund, a.debts.unused, max(0, now-cmp.Or(a.debts.since, now))
	if a.debts.extra > 0 || a.alone != nil {
		a.ask.Owed = slices.Repeat([]int{a.debts.extra}, len(a.specs))
	}
	if a.alone != nil {
		a.alone.owe(now, a.ask.Owed)
	}
	a.debts = debts{}
	return a.ask, true
}

// want sizes a lease: enough for the waiters, or for most of its life at the pace at which the last
// one went, but never so much that others wait long behind it.
func (a *Account) want(now limit.Time, d Demand) int {
	lasted := max(1, now-a.lease.start).Seconds()
	expected := float64(a.lease.spent) * min(2, 0.75*a.life.Seconds()/lasted)
	waiting := float64(d.Need) * float64(d.Waiters)
	for i, s := range a.specs {
		turn, left := s.Rate()*a.life.Seconds()/2, float64(s.Capacity())
		if a.left != nil {
			left = float64(a.left[i])
		}
		waiting, expected = min(waiting, max(turn, left*waitingPart)), min(expected, max(turn, left*expectedPart))
	}
	return max(d.Need, int(min(max(waiting, expected), math.MaxInt32))/d.Need*d.Need)
}

// Receive takes in the answer to the last Ask.
func (a *Account) Receive(now limit.Time, g Grant) {
	if a.probing {
		return
	}
	a.share.observe(g.Units, g.Total)
	if a.stale {
		a.debts.credit(&a.debts.unused, g.Units, a.asked+g.Wait)
		return
	}
	a.heard, a.left, a.alone, a.barred = now, g.Left, nil, 0
	start := now + g.Wait
	switch {
	case g.Units > 0:
		a.starved = 0
		a.lease = lease{
			units: g.Units, first: a.ask.Need, start: start, end: start + g.Spread,
			life: a.life, booked: a.asked + g.Wait, expires: limit.Never,
		}
		if g.Expires > 0 {
			a.lease.expires = max(a.asked+g.Expires, start+grace)
		}
		for _, s := range a.specs { // counting back from the end, the fastest pace is the cautious one
			a.lease.perSecond = max(a.lease.perSecond, s.Rate())
		}
	case a.ask.Need > 0:
		a.barred, a.refused, a.starved = start, a.ask.Need, cmp.Or(a.starved, now)
	}
}

// Fail records that the last Ask brought no answer. The store may have booked it all the same, so
// what it gave back is not given again. What it owed is owed again.
func (a *Account) Fail() {
	if a.alone == nil && len(a.ask.Owed) > 0 {
		a.debts.extra = add(a.debts.extra, a.ask.Owed[0])
	}
}

// Due returns when there will be something to tell the store, or limit.Never.
func (a *Account) Due(now limit.Time) limit.Time {
	switch {
	case a.debts != debts{} || a.alone != nil:
		return now
	case a.lease.units <= a.lease.spent:
		return limit.Never
	case a.lease.lapses() <= now && a.lease.left(now) > 0: // pinned
		return now + a.life
	}
	return a.lease.lapses()
}

// Restful reports whether the account can be forgotten without letting the process go faster.
func (a *Account) Restful(now limit.Time) bool { return a.alone == nil || a.alone.limiters.Full(now) }

// Level lowers the process's own level of the i'th limit to the fleet's, if that was heard lately.
func (a *Account) Level(now limit.Time, i int, own limit.Level) limit.Level {
	if a.alone != nil {
		own.Available = min(own.Available, a.alone.limiters[i].Level(now).Available)
		return own
	}
	if a.left == nil || now >= max(a.heard+belief, a.barred) {
		return own
	}
	spec, fleet := a.specs[i], float64(a.left[i])+float64(max(0, a.lease.left(now)))
	if !isWindow(spec) {
		fleet += spec.Rate() * (now - a.heard).Seconds()
	}
	if fleet >= own.Available {
		return own
	}
	own.Available = fleet
	if a.left[i] < a.refused {
		own.Next = max(own.Next, a.barred)
	}
	if !isWindow(spec) {
		own.Full = now + limit.Seconds((float64(spec.Capacity())-fleet)/spec.Rate())
	}
	own.Full = max(own.Full, own.Next)
	return own
}
