package arena

import (
	"math"
	"math/rand/v2"
	"time"
)

// A Limiter is the rule that a simulated provider enforces. The caller serialises calls.
type Limiter interface {
	Take(now time.Time) Verdict
}

// A charger is a limiter that can count a request that it has rejected.
type charger interface {
	charge(now time.Time)
}

// A Verdict is a limiter's answer to one request.
type Verdict struct {
	OK        bool
	Limit     int
	Remaining int
	Window    time.Duration
	Reset     time.Duration // what this kind of limiter reports as its reset
	RetryIn   time.Duration // until a request would be admitted; set when OK is false
}

// FixedWindow admits Limit requests per Window. Reset is the window's end.
type FixedWindow struct {
	Limit   int
	Window  time.Duration
	Aligned bool // windows follow the clock; otherwise the first request opens one

	end  time.Time
	used int
}

// Take implements Limiter.
func (w *FixedWindow) Take(now time.Time) Verdict {
	if !now.Before(w.end) {
		w.end, w.used = now.Add(w.Window), 0
		if w.Aligned {
			w.end = now.Truncate(w.Window).Add(w.Window)
		}
	}
	ok := w.used < w.Limit
	if ok {
		w.used++
	}
	left := w.end.Sub(now)
	return Verdict{OK: ok, Limit: w.Limit, Remaining: w.Limit - w.used, Window: w.Window, Reset: left, RetryIn: left}
}

// TokenBucket refills continuously. Reset is the time until it is full again.
type TokenBucket struct {
	PerSecond float64
	Burst     int

	spent float64
	last  time.Time
}

// Take implements Limiter.
func (b *TokenBucket) Take(now time.Time) Verdict {
	if !b.last.IsZero() {
		b.spent = max(0, b.spent-now.Sub(b.last).Seconds()*b.PerSecond)
	}
	b.last = now
	burst := float64(b.Burst)
	ok := b.spent+1 <= burst+1e-9
	if ok {
		b.spent++
	}
	refill := func(tokens float64) time.Duration {
		return time.Duration(math.Ceil(tokens / b.PerSecond * float64(time.Second)))
	}
	return Verdict{
		OK: ok, Limit: b.Burst, Remaining: int(burst - b.spent + 1e-9),
		Window: refill(burst), Reset: refill(b.spent), RetryIn: refill(b.spent + 1 - burst),
	}
}

// charge runs the bucket into debt, by at most its size.
func (b *TokenBucket) charge(time.Time) { b.spent = min(b.spent+1, 2*float64(b.Burst)) }

// Tokens is a bucket from which each request takes a different amount, as with an LLM's tokens.
type Tokens struct {
	PerMinute int
	MeanCost  float64 // costs are spread exponentially around it

	random *rand.Rand
	cost   float64 // of the request at the door, which keeps it until one is admitted
	spent  float64
	last   time.Time
}

// Take implements Limiter.
func (b *Tokens) Take(now time.Time) Verdict {
	size := float64(b.PerMinute)
	if b.random == nil {
		b.random, b.last = rand.New(rand.NewPCG(uint64(b.PerMinute), 2)), now
	}
	if b.cost == 0 {
		b.cost = min(size, math.Ceil(b.random.ExpFloat64()*b.MeanCost))
	}
	b.spent, b.last = max(0, b.spent-now.Sub(b.last).Minutes()*size), now
	refill := func(tokens float64) time.Duration { return time.Duration(tokens / size * float64(time.Minute)) }
	v := Verdict{OK: b.spent+b.cost <= size, Limit: b.PerMinute, Window: time.Minute, RetryIn: refill(b.spent + b.cost - size)}
	if v.OK {
		b.spent, b.cost = b.spent+b.cost, 0
	}
	v.Remaining, v.Reset = int(size-b.spent), refill(b.spent)
	return v
}

// SlidingCounter weighs the last window's count by how much of it still overlaps a sliding window.
// Reset is the end of the present one.
type SlidingCounter struct {
	Limit  int
	Window time.Duration

	start             time.Time
	current, previous float64
}

// Take implements Limiter.
func (c *SlidingCounter) Take(now time.Time) Verdict {
	if start := now.Truncate(c.Window); start.Sub(c.start) == c.Window {
		c.start, c.current, c.previous = start, 0, c.current
	} else if start.After(c.start) {
		c.start, c.current, c.previous = start, 0, 0
	}
	left := c.start.Add(c.Window).Sub(now)
	room := float64(c.Limit) - c.current - c.previous*left.Seconds()/c.Window.Seconds()
	v := Verdict{OK: room >= 1-1e-9, Limit: c.Limit, Window: c.Window, Reset: left, RetryIn: left}
	if v.OK {
		c.current++
		v.Remaining = int(room - 1 + 1e-9)
	} else if c.previous > 0 {
		v.RetryIn = min(left, time.Duration((1-room)/c.previous*float64(c.Window))+1)
	}
	return v
}

func (c *SlidingCounter) charge(time.Time) { c.current++ }

// SlidingLog admits Limit requests in any span of Window. Reset is when the oldest one leaves it.
type SlidingLog struct {
	Limit  int
	Window time.Duration

	log []time.Time
}

// Take implements Limiter.
func (s *SlidingLog) Take(now time.Time) Verdict {
	for len(s.log) > 0 && now.Sub(s.log[0]) >= s.Window {
		s.log = s.log[1:]
	}
	ok := len(s.log) < s.Limit
	if ok {
		s.log = append(s.log, now)
	}
	left := s.log[0].Add(s.Window).Sub(now)
	return Verdict{OK: ok, Limit: s.Limit, Remaining: s.Limit - len(s.log), Window: s.Window, Reset: left, RetryIn: left}
}

func (s *SlidingLog) charge(now time.Time) { s.log = append(s.log[1:], now) }

// Shifting is a token bucket whose rate moves to the next of Rates after each Every.
type Shifting struct {
	Rates []float64
	Every time.Duration
	Burst int

	start  time.Time
	bucket TokenBucket
}

// Take implements Limiter.
func (s *Shifting) Take(now time.Time) Verdict {
	if s.start.IsZero() {
		s.start = now
	}
	step := min(int(now.Sub(s.start)/s.Every), len(s.Rates)-1)
	s.bucket.PerSecond, s.bucket.Burst = s.Rates[step], s.Burst
	return s.bucket.Take(now)
}

// Shared is a limiter that an unseen neighbour also draws on, once each Every.
type Shared struct {
	Limiter
	Every time.Duration

	next time.Time
}

// Take implements Limiter.
func (s *Shared) Take(now time.Time) Verdict {
	if s.next.IsZero() {
		s.next = now
	}
	for ; !s.next.After(now); s.next = s.next.Add(s.Every) {
		s.Limiter.Take(s.next)
	}
	return s.Limiter.Take(now)
}

// Hidden enforces a Secret limit behind the one that it reports, as GitHub's secondary limits do.
type Hidden struct {
	Reported, Secret Limiter

	last   Verdict
	lastAt time.Time
}

// Take implements Limiter.
func (h *Hidden) Take(now time.Time) Verdict {
	if secret := h.Secret.Take(now); !secret.OK {
		verdict := h.last
		verdict.OK, verdict.RetryIn = false, secret.RetryIn
		verdict.Reset = max(0, verdict.Reset-now.Sub(h.lastAt))
		return verdict
	}
	h.last, h.lastAt = h.Reported.Take(now), now
	return h.last
}

// Outage has no limit, but rejects everything For a while, starting After the first request.
type Outage struct {
	After, For time.Duration

	start time.Time
}

// Take implements Limiter.
func (o *Outage) Take(now time.Time) Verdict {
	if o.start.IsZero() {
		o.start = now.Add(o.After)
	}
	left := o.start.Add(o.For).Sub(now)
	return Verdict{OK: now.Before(o.start) || left <= 0, RetryIn: left}
}

// Stray has no limit, but rejects one request in Every, however slowly they come.
type Stray struct {
	Every int

	seen int
}

// Take implements Limiter.
func (s *Stray) Take(time.Time) Verdict {
	s.seen++
	return Verdict{OK: s.seen%s.Every != 0}
}

// Noisy rejects a Share of requests at random, before its Limiter sees them.
type Noisy struct {
	Limiter
	Share float64

	random *rand.Rand
}

// Take implements Limiter.
func (n *Noisy) Take(now time.Time) Verdict {
	if n.random == nil {
		n.random = rand.New(rand.NewPCG(uint64(now.Unix()), 4))
	}
	if n.random.Float64() < n.Share {
		return Verdict{}
	}
	return n.Limiter.Take(now)
}

// Unlimited admits everything.
type Unlimited struct{}

// Take implements Limiter.
func (Unlimited) Take(time.Time) Verdict { return Verdict{OK: true} }
