// Package field scores an HTTP client against simulated providers, in virtual time.
//
// A [World] is one provider and the traffic that a program sends it. The [Scenarios] are named
// worlds, modelled on well-known APIs, and each of the [Families] draws a world from any seed.
//
// A job is scored against an oracle: the same workers, on a server that holds each request until
// the limit admits it. A service is scored against what the same traffic gets with plain retries,
// or with none.
package field

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A World is one provider, and the traffic that one program sends it.
type World struct {
	Provider
	Traffic
	Seed   uint64
	Twists map[Twist]float64 // those that shaped a random world, each with a strength from 0 to 1
}

// A Provider is a simulated API. With zero in all the fields after Work, it is a clean limiter.
type Provider struct {
	Limit     Limit // for each credential
	Dialect   Dialect
	Rounding  time.Duration // added to a reset before its fraction of a second is cut off
	NextToken bool          // the reset is when one more request fits
	Skew      time.Duration // how far the provider's clock is ahead
	Uniform   bool          // delays spread evenly from half to 1.5 times their median, with no long tail
	Network   time.Duration // median round trip
	Work      time.Duration // median time spent on an admitted request

	// How it counts.
	Spent     float64       // the share of the limit that is gone when the program starts
	Replicas  int           // servers behind a balancer, each of which counts its part of the limit
	Overdraft float64       // rejected requests spend quota too, until the debt is this many limits
	Penalty   time.Duration // a rejection closes the account for this long
	Grace     time.Duration // a request that would fit within this time is held, not rejected
	Changes   []Change      // in order of time

	// Who else spends the limit.
	Neighbour float64       // a program that takes this share at random times, and keeps it from the oracle
	Rival     time.Duration // a program that tries once in this time, and gets what the oracle leaves

	// What else it limits.
	Second     Limit // stands before Limit
	SecondSays Candour
	Others     Limit // covers the routes that Traffic.Narrow leaves out
	Cap        int   // requests at once

	// What goes wrong, whatever the client does.
	Noise      float64 // the share of requests that get a bare 429 at random
	StrayEvery int     // one request in this many is rejected
	Flaky      float64 // the share of admitted requests that end in a 503
	Downtime   Downtime
}

// A Change scales the N and the Per of a provider's first limit, from some time on.
type Change struct {
	After  time.Duration
	N, Per float64
}

// Candour is how much a provider says about its second limit.
type Candour int

// The degrees of candour.
const (
	SaysNothing Candour = iota // it rejects with a bare 429
	SaysWhen                   // its rejection names a time, beside the count of the main limit
	SaysCount                  // each reply reports whichever limit has less left
)

// A Downtime is a time in which every request is refused.
type Downtime struct {
	After, For time.Duration
	Announced  bool // refusals name its end, and so count as rejections
}

// Traffic is a job if it has workers, and otherwise a service.
type Traffic struct {
	Calls     int
	Processes int // independent clients that split the calls; 0 means one

	// A job has workers that each make one call after another.
	Workers int
	Batches int           // equal parts of the job; 0 means one
	Rest    time.Duration // between batches, which is not scored

	// A service makes calls at random times, each with a deadline.
	Load     float64 // its mean demand, as a share of the limit
	Bursty   bool    // demand swings between a quarter of that and 1.75 times it
	Deadline time.Duration
	Patient  bool // calls do not carry the deadline, which is then only the measure of their delay

	OneURL  bool    // all calls are alike, and have no credential
	Narrow  float64 // only this share of the calls, all to one route, draw on Limit; 0 means all
	Tenants int     // quiet credentials, beside two busy ones
	Broken  float64 // the share of the calls that go to a route which always refuses
	Cost    float64 // the mean units of Limit that a call spends; 0 means that each spends one
	Priced  bool    // calls state their cost with throttle.WithCost
}

// IsJob tells a job from a service.
func (t *Traffic) IsJob() bool { return t.Workers > 0 }

// rate is the calls a second that the limit allows.
func (w *World) rate() float64 { return w.Limit.N / w.Limit.Per.Seconds() / cmp.Or(w.Cost, 1) }

// span is about how long the traffic lasts.
func (w *World) span() time.Duration {
	return seconds(float64(w.Calls) / w.rate() / cmp.Or(w.Load, 1) * w.limited())
}

// limited is the share of the calls that draw on the busiest counter.
func (w *World) limited() float64 {
	share := cmp.Or(w.Narrow, 1)
	if w.Tenants > 0 {
		share *= busyTenant
	}
	return share
}

func (w World) String() string {
	s := fmt.Sprintf("%d: %v, %s, network %v, work %v", w.Seed, w.Limit, w.Dialect,
		w.Network.Round(time.Millisecond), w.Work.Round(time.Millisecond))
	if w.IsJob() {
		s += fmt.Sprintf(", %d workers", w.Workers)
	} else {
		s += fmt.Sprintf(", load %.2f, deadline %v", w.Load, w.Deadline.Round(100*time.Millisecond))
	}
	for _, t := range slices.Sorted(maps.Keys(w.Twists)) {
		s += fmt.Sprintf(", %s %.2f", t, w.Twists[t])
	}
	return s
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
