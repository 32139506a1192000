package adapt

// noise tells a limit from rejections that come however slowly we send. Slowing down for those
// would have no end.
type noise struct {
	share    float64 // of requests that are rejected regardless; 0 until that is shown
	recent   float64 // rejections, less what noise or faults excuse
	crowding float64 // rejections, less what strays could explain
	lasting  float64 // rejections, less what is too rare to be worth slowing down for
	proofs   int     // times that noise has been proved
	strays   int     // episodes in a row of one rejection each, with no limit set
	faults   float64 // 503s that came alone
	// walled is set once an episode has been too thick to be chance. Rejections under the measured
	// rate are then more likely the doing of others who share the limit.
	walled bool

	// Since a pace was last kept without trouble:
	summit               float64 // the highest rate measured
	best                 float64 // the highest mean of a run
	accepted, rejections float64
	strikes              int // episodes in which slowing down did not help
}

const (
	// A 503 is a fault until more than this share of requests end in one.
	faultShare = 0.05
	// Rejections that are rarer than this cost less than a wrong limit would.
	rareShare = 0.01
	// Rejections that are rarer than this cannot overrule a confirmed rate.
	strayShare = 0.025
	// farBelow is the share of a measured rate at which not even a shared limit keeps rejecting.
	farBelow     = 0.75
	noiseStrikes = 3
)

func (n *noise) sent() {
	excused := 2 * faultShare
	if n.share > 0 {
		excused = min(3*n.share, n.share+0.25)
	}
	n.recent = max(0, n.recent-excused)
	n.crowding = max(0, n.crowding-strayShare)
	n.lasting = max(0, n.lasting-rareShare)
}

// rejected counts a rejection, and reports whether it stands out from the noise.
func (n *noise) rejected(mayBeFault bool) bool {
	if mayBeFault && n.recent == 0 && n.lasting > 0 {
		n.faults = min(n.faults+1, 4)
	}
	n.recent = min(n.recent+1, 8)
	n.crowding = min(n.crowding+1, 4)
	n.lasting = min(n.lasting+1, 8)
	switch {
	case n.share > 0:
		return n.recent > 6.5
	case mayBeFault:
		return n.recent > 2.5+n.faults
	}
	return true
}

// dense reports whether rejections are frequent enough to be worth slowing down for.
func (n *noise) dense() bool { return n.lasting > 2.2 }

// thick reports whether rejections are too close together to be strays.
func (n *noise) thick() bool { return n.crowding > 2.5 }

// weigh takes in an episode that is over, with the plans before and after it.
func (n *noise) weigh(e *episode, before, after plan) {
	if n.underrated(e) {
		n.share *= 1.5
		return
	}
	if n.proven(e, before) {
		rejections := n.rejections + e.rejections
		*n = noise{share: min(0.4, max(rareShare/2, rejections/(rejections+n.accepted+e.accepted))), walled: n.walled, proofs: n.proofs + 1}
		return
	}
	n.walled = n.walled || before.rate == 0 && e.rejections >= max(3, e.crowd/6) && (!e.shed || e.rejections > e.crowd/3)
	if n.share > 0 && e.stated == 0 && e.accepted < 20/n.share { // noise would hardly come so thick so soon
		if n.walled = true; n.proofs < 2 { // if it has been proved twice, there is both noise and a limit
			n.share = 0
		}
	}
	switch {
	case before.rate == 0:
		n.summit = max(n.summit, after.rate)
		// Even pausing for each stray costs too much, once they keep coming.
		if n.strays++; e.rejections > 1 || e.stated > 0 || e.closure() || after.rate > 0 {
			n.strays = 0
		} else if n.strays >= noiseStrikes+1 && !n.walled {
			n.share = max(n.share, rareShare/2)
		}
		return
	case e.accepted > requestsPerRejection && (n.walled || e.accepted > before.stretch):
		n.summit, n.best, n.accepted, n.rejections, n.strikes = after.rate, e.mean(), 0, 0, 0
		return
	case n.unmoved(e, before):
		n.strikes++
	default:
		n.strikes = max(0, n.strikes-1)
	}
	n.summit = max(n.summit, min(before.rate, e.mean()))
	n.best = max(n.best, e.mean())
	n.accepted += e.accepted
	n.rejections += e.rejections
}

// underrated reports whether an episode is more of the faults that are known already.
func (n *noise) underrated(e *episode) bool {
	return n.share > 0 && n.share < 2*faultShare && e.scattered()
}

// proven reports whether this episode completes the proof that slowing down does not help.
func (n *noise) proven(e *episode, before plan) bool {
	needed := noiseStrikes
	if n.walled {
		needed *= 2
	}
	return n.strikes+1 >= needed && n.unmoved(e, before)
}

// unmoved reports whether an episode has come although we were slower than the limit can be.
func (n *noise) unmoved(e *episode, before plan) bool {
	if before.rate == 0 || e.idled {
		return false
	}
	if !n.walled && n.accepted+e.accepted > 6*(n.rejections+e.rejections) {
		return before.pace(e.accepted) < n.summit
	}
	// A limit lets the same through however we send, where noise lets less through the less we send.
	change := e.rejections / (e.accepted + 1) / (n.rejections / (n.accepted + 1))
	return before.rate <= farBelow*n.summit && e.mean() <= farBelow*n.best && change > 0.25 && change < 8
}
