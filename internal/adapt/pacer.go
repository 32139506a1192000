package adapt

import (
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// A pacer keeps to the rate that closures have shown. An even pace at a limiter's sustained rate is
// safe whatever its algorithm. Going too slow gives no sign, so the pace starts at the rate and
// rises, gently at first, until the next closure measures it again.
//
// The rate is a guess, so a call that is running out of time does not wait on it for as long as
// most requests are accepted: it goes as a test.
type pacer struct {
	estimate

	next    limit.Time    // when the next request may go; it lags the clock while credit is saved
	owed    time.Duration // of a refund, what came too late for that one
	pressed float64       // requests that it has held since the last closure
	waited  float64       // all the requests that could not go at once
	idle    time.Duration // all the time for which nobody came and no more credit could be saved
	calm    limit.Time    // the pace does not climb before this

	risk   float64       // how many more rejections may be spent on tests
	tested limit.Time    // when the last one went
	early  time.Duration // and how long before its turn

	closure closure // the present one; its since is 0 if there is none
}

const (
	// The pace is the rate at first, and twice this share more after a hold. It then climbs steeply,
	// since the limit must have risen. All that is sent within a rejection's round trip is rejected
	// too, so that grows by only one for each lagShare requests.
	climb, lagShare = 0.12, 28
	// A rejection is expected once this share of a hold has passed.
	earlyInHold = 0.2
	// A pace this many times that of a quota that runs out costs nothing, so it climbs no further.
	ample = 1.5

	// A pause in whole seconds wastes up to one, unless the provider saves it up. Each is followed by
	// calmPerWaste times as long with no climb, of which calmSaved can be saved beforehand.
	calmPerWaste, calmSaved = 12, 10 * time.Second

	// After a rejection, wait for leastCushion requests' worth to come back, or a share of a large
	// burst, so that the next rejection is not due to a small error.
	leastCushion, cushionShare = 1.6, 0.02

	// Each request earns the risk of a sixth of a rejection. A test keeps half of the usual gap.
	riskPerRequest, testGap = 0.16, 0.5
	leastRisk, mostRisk     = -3, 20
	// A request that a pause has wasted counts as this many rejections.
	wasteRisk = 4

	// A pace that has risen for staleHolds holds with no rejection has no limit behind it.
	staleHolds, staleRun = 20, 5000
)

func (p *pacer) closed() bool { return p.closure.since != 0 }

func (p *pacer) pace(t *traffic) float64 {
	rise := cube(p.pressed / p.holdFor)
	return p.rate + min(p.rate*climb*rise*(1+rise), p.pressed/(lagShare*max(1, t.bounce).Seconds()))
}

// expectation says how firmly a rejection is expected: not at all, unless the pace has passed the
// rate or the rate is still a rough one, and the more the oftener the rate has been confirmed.
func (p *pacer) expectation() float64 {
	if p.rate == 0 || p.pressed < earlyInHold*p.holdFor && !p.rough() {
		return 0
	}
	return 1 + 2*p.repeats
}

func (p *pacer) gaps(n float64, t *traffic) time.Duration { return limit.Seconds(n / p.pace(t)) }

func (p *pacer) ready(d limit.Demand, t *traffic) limit.Time {
	if p.rate == 0 {
		return 0
	}
	at := p.next.Add(p.gaps(callsAhead(d), t))
	if p.risk > 0 && !d.NoReply && d.Ahead == 0 { // one test at a time
		at = min(at, max(d.Hurry, t.lastSent.Add(p.gaps(testGap, t)), p.tested.Add(2*t.bounce)))
	}
	return at
}

// take is also told the rate to which reported quotas keep the program anyway, which may be infinite.
func (p *pacer) take(now limit.Time, d limit.Demand, quotaRate float64, t *traffic) {
	if p.risk = min(p.risk+riskPerRequest, mostRisk); p.size > 0 && !d.NoReply {
		p.sends.add(now, 0, t)
	}
	if d.Since < now {
		p.waited++
	}
	if p.rate == 0 {
		return
	}
	switch {
	case p.next > now && d.Hurry > now: // it was let go before there was a rate
	case p.next > now: // a test, which shows that the burst may be larger
		p.next, p.tested, p.early, p.pressed = now, now, p.next.Sub(now), p.pressed+1
		p.burst = min(p.burst+p.early.Seconds()*p.rate, p.size+smallBurst)
	case p.closed(), d.Since < p.next && (now < p.calm || p.pace(t) > ample*quotaRate):
		p.next = now
	case d.Since < p.next:
		p.next, p.pressed = now, p.pressed+1
	default:
		full := max(p.next, d.Since.Add(-p.gaps(p.burst-1, t)))
		p.next, p.idle = full, p.idle+full.Sub(p.next)
	}
	p.next, p.owed = p.next.Add(p.gaps(1, t)-p.owed), 0
	if p.sinceEmpty(t) > max(staleRun, staleHolds*p.holdFor) {
		*p = pacer{}
	}
}

// refund gives back the time of a request that was rejected.
func (p *pacer) refund(r *Reply, t *traffic) {
	if p.rate > 0 {
		gap := p.gaps(1, t)
		p.next = p.next.Add(-gap)
		p.owed = min(max(0, r.Received.Sub(p.next)), gap)
	}
}

// failedTest takes in a rejection, and reports whether its request went before its turn. The pace
// then goes on as if it had not.
func (p *pacer) failedTest(r *Reply) bool {
	if r.Sent != p.tested {
		return false
	}
	p.next, p.pressed = p.next.Add(p.early), max(0, p.pressed-1)
	return true
}

// charge pays for a rejection, and for the requests that its pause may waste.
func (p *pacer) charge(r *Reply) {
	cost := 1 + wasteRisk*r.blur().Seconds()*p.rate
	p.risk = max(p.risk-cost, min(p.risk, leastRisk, -cost))
}

// close takes in a rejection that begins or continues a closure, and returns the least rest to take.
func (p *pacer) close(r *Reply, t *traffic) (rest time.Duration) {
	c := &p.closure
	if !p.closed() {
		*c = closure{since: r.Sent, costly: p.risk < 0, refused: t.refused, later: t.sent - r.Serial}
		c.credit = r.Received.Sub(p.next).Seconds() * p.rate
	}
	c.exact, c.blur, c.empty, p.next = r.Pause > 0, r.blur(), r.Sent.Add(r.Pause-r.blur()), min(p.next, r.Received)
	if p.rate > 0 {
		run := p.sinceEmpty(t)
		took := max(r.Received.Sub(p.latest().at), shortestRest)
		rate := max(p.rate, run/took.Seconds()/2) // one that was measured across an outage is far too low
		return limit.Seconds(max(leastCushion, min(p.size, run)*cushionShare) / rate)
	}
	if p.light && p.risk > 0 { // a chance burst is soon over, and every new call waits meanwhile
		return shortestRest
	}
	closed := r.Received.Sub(c.since)
	return max(shortestRest, min(2*closed, time.Second))
}

// reopen ends a closure, given when the first request to be accepted was sent.
func (p *pacer) reopen(sent limit.Time, t *traffic) {
	c := p.closure
	if !c.exact && c.empty > c.since.Add(t.bounce) { // it ended between two probes
		c.empty = c.empty.Add(sent.Sub(c.empty) / 2)
	}
	p.measure(&c, point{c.empty, float64(t.accepted() - 1), p.waited, p.idle}, t)
	p.closure, p.pressed, p.owed = closure{}, 0, 0
	if p.rate > 0 {
		p.next = sent.Add(p.gaps(1, t))
		p.calm = min(max(p.calm, sent.Add(-calmSaved)), sent).Add(scale(p.waste(&c), calmPerWaste))
	}
}
