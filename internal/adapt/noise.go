package adapt

// noise tells a limit from rejections that come however slowly we send. Slowing down for those
// would have no end.
type noise struct {
	share   float64 // of requests that are rejected regardless; 0 until that is shown
	recent  float64 // rejections, less what the share excuses
	lasting float64 // rejections, less what is too rare to be worth a limit

	// The present streak of episodes that came below the measured rate.
	streak               int
	from                 float64 // the rate before it
	accepted, rejections float64
}

const (
	// A 503 is a fault until more than this share of requests end in one.
	faultShare = 0.05

	// So many episodes below the measured rate, which has fallen this far meanwhile, prove noise.
	noiseStreak = 4
	noiseFall   = 0.8
)

func (n *noise) sent() {
	n.recent = max(0, n.recent-2*max(n.share, faultShare))
	n.lasting = max(0, n.lasting-1.0/requestsPerRejection)
}

// rejected counts a rejection, and reports whether it stands out from the noise.
func (n *noise) rejected(mayBeFault bool) bool {
	n.recent++
	n.lasting = min(n.lasting+1, 8)
	switch {
	case n.share > 0:
		return n.recent > 4.5
	case mayBeFault:
		return n.recent > 2.5
	}
	return true
}

// dense reports whether rejections are frequent enough to be worth slowing down for.
func (n *noise) dense() bool { return n.lasting > 2.2 }

// weigh takes in an episode that is over, with the plan that led to it.
func (n *noise) weigh(e *episode, before plan) {
	switch {
	case n.proven(e, before):
		n.share = min(0.4, (n.rejections+e.rejections)/(n.accepted+e.accepted+1))
		n.streak = 0
	case contradicts(e, before):
		if n.streak == 0 {
			n.from, n.accepted, n.rejections = before.rate, 0, 0
		}
		n.streak++
		n.accepted += e.accepted
		n.rejections += e.rejections
	default:
		n.streak = 0
		n.share *= 0.7
	}
	if n.share < 0.002 {
		n.share = 0
	}
}

// proven reports whether this episode completes the proof that slowing down does not help.
func (n *noise) proven(e *episode, before plan) bool {
	return n.streak+1 >= noiseStreak && contradicts(e, before) && before.rate < noiseFall*n.from
}

// contradicts reports whether a fixed limit cannot have caused an episode: it came below a rate
// that the provider has been seen to allow.
func contradicts(e *episode, before plan) bool {
	return before.rate > 0 && e.accepted <= before.stretch
}
