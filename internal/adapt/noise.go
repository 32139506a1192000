package adapt

import "math"

// noise tells stray rejections from a limit, by a running test of which is the likelier (a CUSUM).
// Each rejection adds its surprise, given the share of strays so far, and each request that was
// accepted in between takes some away. So two close together prove a limit where strays are rare,
// and it takes three or four where they are common.
type noise struct {
	suspicion float64
	strays    float64 // rejections that came to nothing
	pending   float64 // those that the suspicion rests on

	serial, answered int64 // the last rejection, and the accepted replies before it
}

const (
	// proof is the suspicion, in nats, that noise reaches a few times in a million requests.
	proof = 13
	// foreseen is the head start of an expected rejection. Where no stray has been seen, one is enough.
	foreseen = 8
	// A limit that a rising pace has reached rejects again within cameToNothing requests.
	cameToNothing = 40
	// While the rate is rough, bare 503s with more than this many requests between them are faults.
	faultsApart = 4
	// alibi is what an accepted request takes away. A closed limit still lets some through.
	alibi = 0.4

	// Before any is seen, strays are taken to be priorStrays in priorRequests.
	priorStrays   = 0.3
	priorRequests = 200

	// unanswered is how many requests may have been accepted between two rejections without a reply
	// yet. It bounds their distance in a burst, whose replies come in any order.
	unanswered = 6
)

// proves takes in a rejection, which the pacer may have expected.
func (n *noise) proves(r *Reply, t *traffic, p *pacer) bool {
	expectation, fault := p.expectation(), r.Kind == Shed && p.rough()
	answered := t.accepted() - t.flying
	between := min(max(r.Serial-n.serial, n.serial-r.Serial)-1, answered-n.answered+unanswered)
	n.serial, n.answered = r.Serial, answered

	n.suspicion = max(0, n.suspicion-alibi*float64(between))
	if between > cameToNothing || n.suspicion == 0 && expectation == 0 || fault && between > faultsApart {
		n.strays, n.pending = n.strays+n.pending, 0
	}
	n.suspicion -= math.Log((n.strays + priorStrays) / float64(t.sent+priorRequests))
	if n.suspicion+foreseen*expectation/(1+n.strays+n.pending) < proof {
		n.pending++
		return false
	}
	n.pending, n.suspicion = 0, 0
	return true
}

// falseAlarm takes in a closure of unpaced requests, and reports whether it was noise after all. A
// limit would have rejected more of those that were on their way.
func (n *noise) falseAlarm(c *closure, t *traffic) bool {
	const telling, rejectedShare, straysInAlarm = 6, 0.25, 3
	if c.exact || c.later < telling || float64(t.refused-c.refused) >= rejectedShare*float64(c.later) {
		return false
	}
	n.strays += straysInAlarm
	return true
}
