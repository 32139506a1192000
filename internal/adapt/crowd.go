package adapt

import (
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// A crowd finds a cap on requests at once. The sign is that closure after closure begins with about
// as many in flight as were ever accepted. It then keeps to that many, and now and then tries more.
type crowd struct {
	limit   int64 // 0 if none is known
	signs   int   // closures in a row that began so
	pressed float64
	holdFor float64 // requests at the limit before one more is tried
}

const (
	signsOfACap = 3

	// The hold doubles each time that one more is rejected.
	firstCrowdHold   = 16
	longestCrowdHold = 150

	// One in inTransit of the requests in flight may have left the server already.
	inTransit = 8
)

// allowed grows by at least one over a hold, and by more than those in transit could hide.
func (c *crowd) allowed() int64 {
	step := max(1, float64(c.limit/(2*inTransit)))
	return c.limit + int64(min(step*cube(c.pressed/c.holdFor), wideOpen))
}

func (c *crowd) ready(d limit.Demand, t *traffic) limit.Time {
	switch {
	case c.limit == 0 || t.flying < c.limit || d.NoReply:
		return 0
	case t.flying < c.allowed(): // a test, spaced so that a rate with a small burst lets it through
		return t.lastSent.Add(t.latency.Mean() / time.Duration(t.flying+1))
	}
	return t.lastSent.Add(max(time.Second, 2*t.latency.High())) // those in flight may hang
}

func (c *crowd) take(t *traffic) {
	if c.limit > 0 && t.flying+1 >= c.allowed() {
		c.pressed++
	}
}

// failedTest takes in a rejection, and reports whether its request was one beyond the limit.
func (c *crowd) failedTest(r *Reply, t *traffic) bool {
	if c.limit == 0 || r.Crowd < c.limit {
		return false
	}
	reached := min(r.Crowd, max(t.flying, t.peak))
	if reached -= reached / (2 * inTransit); reached > c.limit {
		c.limit, c.holdFor = reached, firstCrowdHold
	} else if c.pressed > 0 {
		c.holdFor = min(2*c.holdFor, longestCrowdHold)
	}
	c.pressed = 0
	return true
}

// closes takes in the rejection that begins a closure, and reports whether it has revealed a cap.
func (c *crowd) closes(r *Reply, t *traffic) (found bool) {
	switch {
	case r.Crowded && r.Crowd > 0:
		c.signs = signsOfACap
	case !atPeak(r, t):
		if c.signs = 0; c.holdFor <= firstCrowdHold { // no test has confirmed it
			c.limit = 0
		}
		return false
	default:
		c.signs++
	}
	if c.signs < signsOfACap || c.limit > 0 && r.Crowd >= c.limit {
		return false
	}
	found = c.limit == 0
	c.limit = min(r.Crowd, max(t.flying, r.Crowd-1, 1), max(t.peak, t.flying, 1))
	c.pressed, c.holdFor = 0, max(c.holdFor, firstCrowdHold)
	return found
}

func atPeak(r *Reply, t *traffic) bool {
	return r.Pause == 0 && r.Crowd > 0 && t.peak > 0 && r.Crowd >= t.peak-1-t.peak/inTransit
}

func cube(x float64) float64 { return x * x * x }

// A Cap finds a limit on requests at once that spans several States, none of which can see it alone.
type Cap struct {
	traffic traffic
	crowd   crowd
	last    int64 // the latest suspect request
}

// Strays and broken routes also fall on all accounts, but further apart than this many requests.
const capSignsApart = 6

// Ready returns when a request may go, and why not sooner.
func (c *Cap) Ready(now limit.Time, d limit.Demand) (limit.Time, limit.Reason) {
	if until := c.crowd.ready(d, &c.traffic); until > now {
		return until, limit.Learned
	}
	return now, 0
}

// Take records that a request goes now.
func (c *Cap) Take(now limit.Time, d limit.Demand) limit.Mark {
	c.crowd.take(&c.traffic)
	return c.traffic.take(now, d)
}

// Finish records the end of a request. A rejection is suspect if nothing else explains it, and
// Finish reports whether the cap does.
func (c *Cap) Finish(r *Reply, suspect bool) (explained bool) {
	t := &c.traffic
	if t.finish(r); !suspect {
		return false
	}
	if warm := t.accepted() > 3*t.flying; c.crowd.limit == 0 && (!warm || r.Serial-c.last > capSignsApart) {
		c.crowd.signs = 0
	}
	c.last = r.Serial
	return c.crowd.failedTest(r, t) || c.crowd.closes(r, t)
}
