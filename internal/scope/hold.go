package scope

import (
	"time"

	"github.com/throttle/throttle/internal/limit"
)

const (
	// rounding is how much longer than the truth a stated pause may be. One shorter hold is not worth
	// a test, and a request that is accepted so near a pause's end proves nothing.
	rounding = time.Second

	// Before others test a hold that the provider has not stated, so many rejections must all have
	// fallen on one group. Under a mere pace a test passes anyway, so there it takes so many calls.
	tellingRejections = 3
	tellingCalls      = 4

	// No test follows this soon after one that was rejected, or after one that showed nothing.
	afterRejectedTest = 10 * time.Minute
	afterEmptyTest    = 10 * time.Second
)

// A Hold is what keeps a request at its account's own quota.
type Hold struct {
	Wait    time.Duration
	Fatal   bool // the call cannot wait that long
	Closed  bool // no request goes for that long
	Counted bool // it is for want of a reported quota
}

// MayTest reports whether r may go past a hold, to find out whether that covers it. The caller lets
// one such request go at a time, and marks its reply.
func (h *Host) MayTest(now limit.Time, a *Account, r *Request, hold Hold) bool {
	telling := a.trouble != nil && a.trouble.calls >= tellingCalls
	worth := hold.Wait > rounding || hold.Fatal || hold.Wait > 0 && telling // short waits add up in a job
	if !worth || now < a.testAfter || r.Profile.WholePauses || !h.accepted.has(r.route.id()) {
		return false
	}
	if h.outsideCount(a, r) {
		return true
	}
	if _, _, found := a.trouble.culprit(now, r); !found || hold.Counted && a.ownsCount() {
		return false
	}
	return hold.Closed && hold.Wait > rounding || telling
}

// outsideCount reports whether r's route has neither shown the account's count nor been rejected.
func (h *Host) outsideCount(a *Account, r *Request) bool {
	return a.ownsCount() && !r.named() && !h.counted.has(r.route.id()) &&
		(a.trouble == nil || a.trouble.shared[byRoute] != r.groups[byRoute])
}

// culprit returns the narrowest group that has had all the rejections, if r is outside it, with the
// odds that it has if r is sent now and accepted. T may be nil.
func (t *trouble) culprit(now limit.Time, r *Request) (g suspect, width int, found bool) {
	if t == nil || now >= t.expires {
		return g, 0, false
	}
	width = byRoute
	for width < widths && t.shared[width] == 0 {
		width++
	}
	if width == widths || t.shared[width] == r.groups[width] {
		return g, 0, false
	}
	if t.paused.Sub(now) > rounding {
		return suspect{id: t.shared[width], odds: proven}, width, true
	}
	for _, s := range t.suspects {
		if s.id == t.shared[width] && s.odds > g.odds {
			g = s
		}
	}
	return g, width, t.rejections >= tellingRejections && g.odds >= 1
}

// AbandonTest notes that a test has shown nothing.
func (a *Account) AbandonTest(now limit.Time) { a.testAfter = now.Add(afterEmptyTest) }

func (a *Account) concludeTest(r *Request, reply *Reply) {
	g, width, found := a.trouble.culprit(reply.Received, r) // a provider may hold a request until it fits
	switch {
	case reply.Succeeded && found:
		a.setApart(g, width)
	case reply.Rejected:
		a.testAfter = reply.Received.Add(max(afterRejectedTest, reply.Pause))
		if t := a.trouble; t != nil { // the next test needs new grounds
			a.testAfter, t.rejections, t.calls = max(a.testAfter, t.paused), 0, 0
		}
	default:
		a.AbandonTest(reply.Received)
	}
}
