package adapt

import (
	"cmp"
	"math"
	"time"

	"github.com/throttle/throttle/internal/header"
	"github.com/throttle/throttle/internal/limit"
)

// steady paces a reported quota where replies and resets come too late to use it all. It lets a
// request go evenly after the last, once fewer than the quota's size have gone within a lifetime.
// That is safe under any algorithm, however stale the count.
type steady struct {
	lifetime
	gap  time.Duration // between requests; 0 while the lifetime is unknown
	next limit.Time

	penalty float64       // stretches the lifetime, after rejections
	caution time.Duration // how much of a reply's delay is put down to its way out
	even    bool          // no burst may go, so that the lifetime can be measured
}

const (
	// A request that is late on its way out stays spent for longer, and only its reply's delay bounds
	// that. At first all of the delay is allowed for, up to firstCaution. As rounds go by it is taken
	// more and more for the provider's work, until half a reply's time is left, up to mostJitter of
	// the lifetime.
	firstCaution, cautionFade, mostJitter = 500 * time.Millisecond, 0.7, 0.04
	timerJitter                           = 2 * time.Millisecond

	// The penalty doubles with each rejection and fades with each request.
	leastPenalty, mostPenalty, penaltyFade = 0.02, 0.15, 0.0007

	// A sliding counter remembers a burst for longer than a log, so the pace waits for this share of one.
	burstDebt = 0.6
)

func (s *steady) due(d limit.Demand, size float64) limit.Time {
	lives, rest := math.Modf(callsAhead(d) / size)
	oldest := s.sends.back(limit.Never, max(0, size-rest*size-float64(s.sends.stride)))
	return max(s.next.Add(scale(s.gap, callsAhead(d))), oldest.Add(scale(s.gap, (1+lives)*size)))
}

func (s *steady) take(now limit.Time, size float64, t *traffic) {
	if s.even { // making up for a late request would keep the bursts that it is to smooth
		s.next = max(s.next, now)
	}
	s.next = min(max(s.next, now.Add(-s.gap)), now.Add(scale(s.gap, burstDebt*size))).Add(s.gap)
	s.penalty -= s.penalty * penaltyFade
	s.lifetime.take(now, t)
}

func (s *steady) observe(q *quota, h *header.Quota, r *Reply, t *traffic) {
	if ended := s.lifetime.observe(q, h, r, t); ended {
		s.even, s.caution = s.even && s.doubtful, scale(s.caution, cautionFade)
	}
	// A stated refill keeps the count fresh, and a bucket that is not of its policy's size holds no such burst.
	if s.gap = 0; s.length > 0 && h.Refill == 0 && !q.unlikePolicy(h) {
		usual := min(cmp.Or(t.bounce, t.latency.Mean())/2, scale(s.length, mostJitter))
		margin := max(usual, min(max(s.round.delay, s.last.delay), s.caution)) + timerJitter
		s.gap = max(1, scale(scale(s.length, 1+s.penalty)+margin, 1/q.size))
	}
}

func (s *steady) rejected() {
	s.penalty, s.even = min(max(leastPenalty, 2*s.penalty), mostPenalty), false
}
