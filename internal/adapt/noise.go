package adapt

// noise tells a limit from rejections that come however slowly we send. Slowing down for those
// would have no end.
type noise struct {
	share   float64 // of requests that are rejected regardless; 0 until that is shown
	recent  float64 // rejections, less what the share excuses
	lasting float64 // rejections, less what is too rare to be worth a limit

	faults  float64 // 503s that came alone
	refuted int     // times that a limit has been taken for noise

	// Since a pace was last kept without trouble:
	summit               float64 // the highest rate measured
	accepted, rejections float64
	strikes              int // episodes in which going far below the summit did not help
}

const (
	// A 503 is a fault until more than this share of requests end in one.
	faultShare = 0.05
	// farBelow is the share of a measured rate at which a real limit could not reject.
	farBelow     = 0.75
	noiseStrikes = 3
)

func (n *noise) sent() {
	n.recent = max(0, n.recent-2*max(n.share, faultShare))
	n.lasting = max(0, n.lasting-1.0/requestsPerRejection)
}

// rejected counts a rejection, and reports whether it stands out from the noise.
func (n *noise) rejected(mayBeFault bool) bool {
	if mayBeFault && n.recent == 0 && n.lasting > 0 {
		n.faults = min(n.faults+1, 4)
	}
	n.recent = min(n.recent+1, 10)
	n.lasting = min(n.lasting+1, 8)
	switch {
	case n.share > 0:
		return n.recent > 8
	case mayBeFault:
		return n.recent > 2.5+n.faults
	}
	return true
}

// dense reports whether rejections are frequent enough to be worth slowing down for.
func (n *noise) dense() bool { return n.lasting > 2.2 }

// weigh takes in an episode that is over, with the plans before and after it.
func (n *noise) weigh(e *episode, before, after plan) {
	switch {
	case n.proven(e, before):
		*n = noise{share: min(0.4, n.rejections/(n.accepted+n.rejections)), refuted: n.refuted}
		return
	case n.share > 0 && e.stated == 0: // noise would hardly ever come so thick
		*n = noise{refuted: min(n.refuted+1, 4), recent: n.recent, lasting: n.lasting}
	case e.accepted > requestsPerRejection:
		n.summit, n.accepted, n.rejections, n.strikes = after.rate, 0, 0, 0
		return
	case n.unmoved(e, before):
		n.strikes++
	default:
		n.strikes = max(0, n.strikes-1)
	}
	if before.rate > 0 {
		n.summit = max(n.summit, min(before.rate, e.mean()))
		n.accepted += e.accepted
		n.rejections += e.rejections
	}
}

// proven reports whether this episode completes the proof that slowing down does not help.
func (n *noise) proven(e *episode, before plan) bool {
	return n.strikes+1 >= noiseStrikes+n.refuted && n.unmoved(e, before)
}

// unmoved reports whether rejections are about as common as before, although we are much slower.
func (n *noise) unmoved(e *episode, before plan) bool {
	change := e.rejections / (e.accepted + 1) / (n.rejections / (n.accepted + 1))
	return before.rate > 0 && before.rate <= farBelow*n.summit && !e.idled && change > 0.4 && change < 6
}
