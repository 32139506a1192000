package adapt

import (
	"math"
	"time"
)

// A plan is the pace to keep from one episode of rejections to the next. Its zero value is no limit.
type plan struct {
	// With a measured rate: hold just under it for stretch requests, then speed up.
	rate      float64
	stretch   float64
	scale     float64 // the requests after that which double the pace
	slope     float64 // how far the rate may be off, and so how fast to start speeding up
	confirmed float64 // how many episodes in a row have agreed with the rate

	// Without one: start from this pace, and double it in each such time.
	from     float64
	doubling time.Duration
}

const (
	// requestsPerRejection bounds the share of rejections that testing the limit causes.
	requestsPerRejection = 320
	// margin is how far under the measured rate we hold.
	margin = 0.015
	// A plan ends once the pace has grown this many times over with no rejection.
	liftedAt = 64
)

// pace returns the requests a second after so many requests and so much time, or +Inf for no limit.
func (p *plan) pace(sent float64, elapsed time.Duration) float64 {
	if p.rate == 0 {
		if p.from == 0 || elapsed > 24*p.doubling {
			return math.Inf(1)
		}
		return p.from * math.Exp2(float64(elapsed)/float64(p.doubling))
	}
	u := max(0, sent-p.stretch) / p.scale
	if u*u > liftedAt {
		return math.Inf(1)
	}
	return p.rate * (1 - margin + p.slope*u + u*u)
}

// retest speeds up soon after an idle spell, in which the limit may have moved.
func (p *plan) retest(sent, depth float64) {
	if p.rate > 0 {
		u := max(0, sent-p.stretch) / p.scale
		p.scale = min(p.scale, max(32, 3*depth))
		p.stretch = sent - u*p.scale
	}
}

// reopening is the plan when no rate is known: a quick ramp, which finds the limit again if there
// is one and costs little if there is none. After a lone rejection it starts at the former pace.
func reopening(e *episode, lone bool) plan {
	doubling := min(max(2*e.quickest, 20*time.Millisecond), time.Second)
	if lone {
		return plan{from: max(e.rate, 1/doubling.Seconds()), doubling: doubling}
	}
	return plan{from: max(min(e.rate/2, 2/doubling.Seconds()), 1/doubling.Seconds()), doubling: doubling}
}

// measured is the plan after an episode that followed another.
func measured(e *episode, before plan, depth float64) plan {
	n := max(1, e.accepted)
	span := max(e.end+e.blur/4-e.since, time.Microsecond).Seconds()
	mean := n / span

	// The mean is too low if the provider had spare capacity at times. Other lower bounds are any
	// pace that was kept up for longer than a burst explains.
	rate := max(mean, e.lapRate)
	if e.began > e.start {
		rate = max(rate, (n-depth)/(e.began-e.start).Seconds())
	}
	if n > before.stretch && before.stretch > depth || e.idled {
		rate = max(rate, before.rate*(1-margin))
	}

	p := plan{rate: rate, slope: min(1, 1/n+e.blur.Seconds()/span)}
	if math.Abs(rate/before.rate-1) < 0.05 {
		p.confirmed = before.confirmed + 1
	} else if rate > 1.05*mean || before.rate > 0 && rate > before.rate {
		p.slope = max(p.slope, 0.25)
	}
	p.scale = min(max(16, 8*n), max(requestsPerRejection, min(8*depth, rate*max(60, 4*(e.end-e.began).Seconds()))))
	if e.blur.Seconds() > span/20 || p.slope >= 0.25 && n > 4 {
		return p // too rough to hold on to
	}

	// Each rejection is paid for in requests, and a short stated pause in time, since it is rounded
	// up and wastes what the provider would have allowed.
	paid := requestsPerRejection * min(e.rejections, 16)
	if e.stated <= 2*time.Second {
		paid = max(paid, 30*e.stated.Seconds()*rate)
	}
	p.stretch = max(paid, rate*min(4*p.confirmed, 12))
	if p.confirmed == 0 {
		p.stretch = min(p.stretch, 8*n)
	}
	return p
}
