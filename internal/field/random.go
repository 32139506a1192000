package field

import (
	"math"
	"slices"
	"time"
)

// A Family draws the world that a seed stands for.
type Family struct {
	Name string
	Draw func(seed uint64) World
}

// The families. Published figures name their seeds, so a new kind of world gets a new family.
var (
	Jobs         = Family{"jobs", job}
	Services     = Family{"services", service}
	HardJobs     = Family{"hard-jobs", hardJob}
	HardServices = Family{"hard-services", hardService}

	LightServices = Family{"light-services", lightService}

	Families = []Family{Jobs, Services, HardJobs, HardServices, LightServices}
)

// Worlds returns the worlds of n seeds in a row.
func (f Family) Worlds(from uint64, n int) []World {
	worlds := make([]World, n)
	for i := range worlds {
		worlds[i] = f.Draw(from + uint64(i))
	}
	return worlds
}

// A Twist is one way in which a real provider differs from a clean limiter.
type Twist string

// The twists of Jobs and Services. A world has none, one or two.
const (
	Noise     Twist = "noise"     // 0.1% to 3% of requests get a bare 429 at random
	Flaky     Twist = "flaky"     // 0.1% to 3% of admitted requests end in a 503
	Neighbour Twist = "neighbour" // another program spends 10% to 50% of the quota
	Replicas  Twist = "replicas"  // 2 to 4 servers behind a balancer each count for themselves
	Second    Twist = "second"    // a hidden limit on bursts stands before the main one
	Cap       Twist = "cap"       // a hidden cap on requests at once
	Counted   Twist = "counted"   // rejected requests spend quota too
	Changed   Twist = "change"    // the limit falls to a third or triples
	Outage    Twist = "outage"    // every request gets a 429 or 503 for up to 90 seconds
	Spent     Twist = "spent"     // 30% to all of the quota is gone when the program starts
	Narrow    Twist = "narrow"    // the limit and its headers cover one route, which has 5% to 30% of the calls
	Tenants   Twist = "tenants"   // each of 5 to 300 credentials has the limit, and two are busy
	Broken    Twist = "broken"    // one route, with 3% of the calls, always answers 429 or 503
)

var (
	jobTwists     = []Twist{Noise, Flaky, Neighbour, Replicas, Second, Cap, Counted, Changed, Outage, Spent}
	serviceTwists = slices.Concat(jobTwists, []Twist{Narrow, Narrow, Tenants, Tenants, Broken, Outage})
)

func job(seed uint64) World {
	r := newDice(seed, worldStream)
	w := cleanWorld(seed, r)
	w.drawTwists(r, r.IntN(3), jobTwists)
	w.drawWorkers(r)
	w.applyTwists()
	return w
}

func service(seed uint64) World {
	r := newDice(seed, worldStream)
	w := cleanWorld(seed, r)
	w.drawTwists(r, r.IntN(3), serviceTwists)
	w.drawDemand(r)
	w.applyTwists()
	return w
}

// lightService meets its limit only in chance bursts, and its calls would wait for ever.
func lightService(seed uint64) World {
	r := newDice(seed, lightWorldStream)
	w := cleanWorld(seed, r)
	w.drawTwists(r, r.IntN(2), []Twist{Noise, Flaky, Second, Counted})
	w.drawDemand(r)
	w.Bursty, w.Patient, w.Calls = false, true, 2*w.Calls
	w.Load = 1 / (1 + r.between(0.7, 3)/math.Sqrt(w.Limit.N)) // so many deviations under a window's size
	w.applyTwists()
	return w
}

// cleanWorld draws a provider that allows 0.1 to 200 calls a second, and enough calls to last two
// minutes and ten windows.
func cleanWorld(seed uint64, r dice) World {
	w := World{Seed: seed, Twists: map[Twist]float64{}, Provider: Provider{
		Limit:     Limit{Algorithm: pick(r, Bucket, Bucket, Opened, Aligned, Log, Counter)},
		Dialect:   pick(r, Epoch, Forbidden, Delta, Structured, Precise, NoReset, RetryAfter, RetryAfter, Bare429, Bare503),
		Rounding:  pick(r, roundUp, roundUp, time.Second/2, 0),
		NextToken: r.IntN(4) == 0,
		Skew:      pick(r, 0, 0, time.Duration(r.NormFloat64()*float64(time.Minute))),
		Network:   r.seconds(0.001, 0.25),
	}}
	for l := &w.Limit; l.N == 0 || w.rate() < 0.1 || w.rate() > 200 || w.hopeless(); {
		l.N = math.Floor(r.between(5, 1200))
		l.Per = pick(r, time.Second, 10*time.Second, time.Minute, r.seconds(2, 60), r.seconds(2, 60), r.seconds(60, 1800))
		if l.Algorithm != Bucket {
			l.Per = l.Per.Round(time.Second)
		}
	}
	w.Work = min(r.seconds(0.005, 5), seconds(100/w.rate()))
	w.Calls = max(2000, int(120*w.rate()), int(w.Limit.N*r.between(10, 16)))
	return w
}

// hopeless reports whether the provider stays closed for so long, without a word, that a client
// is right to take it for broken.
func (w *World) hopeless() bool {
	return w.Limit.Algorithm != Bucket && w.Limit.Per > 90*time.Second && w.Dialect.bare()
}

func (w *World) drawTwists(r dice, n int, from []Twist) {
	for range n {
		w.Twists[pick(r, from...)] = r.Float64()
	}
	if w.Limit.N < 100 { // with small counters, the balancer's luck decides the pace
		delete(w.Twists, Replicas)
	}
	if w.Work < 8*w.Network { // a slot stands empty while its reply travels
		delete(w.Twists, Cap)
	}
}

// drawWorkers makes w a job whose workers could go 2 to 20 times as fast as the limit.
func (w *World) drawWorkers(r dice) {
	w.Workers = min(400, int(w.rate()*(w.Network+w.Work).Seconds()*r.between(2, 20))+1+r.IntN(8))
}

// drawDemand makes w a service.
func (w *World) drawDemand(r dice) {
	w.Load, w.Bursty = r.between(0.3, 2), r.IntN(2) == 0
	w.Deadline = max(r.seconds(1, 30), 6*(w.Network+w.Work))
}

// applyTwists sets the fields that the twists stand for.
func (w *World) applyTwists() {
	w.Noise = w.strength(Noise, 0.001, 0.03)
	w.Flaky = w.strength(Flaky, 0.001, 0.03)
	w.Neighbour = w.strength(Neighbour, 0.1, 0.5)
	w.Replicas = int(w.strength(Replicas, 2, 5))
	w.Spent = w.strength(Spent, 0.3, 1.1)
	w.Tenants = int(w.strength(Tenants, 5, 300))
	if w.has(Narrow) {
		w.Narrow = w.strength(Narrow, 0.05, 0.3)
	}
	if w.has(Broken) {
		w.Broken = 0.03
	}
	if w.has(Counted) {
		w.Overdraft = 1
	}
	if w.has(Cap) {
		w.Cap = max(1, int(w.strength(Cap, 0.5, 2)*w.rate()*w.Work.Seconds()))
	}
	if w.has(Second) {
		burst := max(3, w.Limit.N/10)
		w.Second = Limit{Bucket, burst, seconds(burst / (w.rate() * w.strength(Second, 1.5, 5)))}
	}
	if w.has(Changed) {
		w.Changes = []Change{{After: w.span() / 3, N: pickBy(w.Seed/2, 3, 1.0/3), Per: 1}}
	}
	if w.has(Outage) {
		w.Downtime = Downtime{After: w.span() / 5, For: min(w.span()/5, seconds(w.strength(Outage, 5, 90)))}
	}
}

func (w *World) has(t Twist) bool {
	_, ok := w.Twists[t]
	return ok
}

// strength spreads a twist's strength between low and high. It is 0 if the world lacks the twist.
func (w *World) strength(t Twist, low, high float64) float64 {
	if !w.has(t) {
		return 0
	}
	return scale(w.Twists[t], low, high)
}
