package throttle

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// Stats describes one limit of one quota at one moment.
type Stats struct {
	// Key names the quota: its host or rule, then the provider's name for it and hashes of its
	// credential or By key, where it has them. A quota with several limits has a Stats for each.
	Key string
	// Host is empty for a rule with By, which is counted across hosts.
	Host string
	// Name is the rule's identity, or the unit or policy that the provider reports.
	Name string
	// Source is where the limit came from: "configured", "discovered", "reported" or "learned".
	// It is empty if no limit is known.
	Source string

	// Limit units are allowed in each Per. Either is 0 if it is not known.
	Limit float64
	Per   time.Duration
	// Remaining is how many units could go now.
	Remaining float64
	// Next is when more units become available, and Reset when all of them are back.
	// They are zero if that is not known.
	Next, Reset time.Time
	// Paused is when the quota's pause ends, or zero if it has none.
	Paused time.Time

	// Queue is the number of requests that this quota holds.
	Queue int
	// InFlight requests are running, of at most MaxInFlight if that is not 0.
	InFlight, MaxInFlight int

	// Rate is the units sent each second, over the last few seconds.
	Rate float64
	// Utilization is the share of the limit in use, from 0 to 1. It is 1 while requests wait.
	Utilization float64
}

// Stats describes every quota that b holds, in order of Key. It takes time in proportion to their
// number, but holds up requests only briefly.
func (b *Budget) Stats() []Stats {
	b.init()
	all := make([]Stats, 0, b.keys.len())
	for _, h := range b.hosts.Range {
		all = h.(*host).appendStats(all)
	}
	all = b.overflow.appendStats(all)

	b.overflow.lock()
	joint := slices.Collect(maps.Values(b.joint))
	b.overflow.unlock()
	for batch := range slices.Chunk(joint, 256) {
		now := b.overflow.lock()
		for _, c := range batch {
			all = c.appendCurrent(all, now)
		}
		b.overflow.unlock()
	}
	return sorted(all)
}

// sorted orders rows by Key and then Source. It sorts their places, since the rows are large.
func sorted(rows []Stats) []Stats {
	type place struct {
		key   string
		index int
	}
	places := make([]place, len(rows))
	for i := range rows {
		places[i] = place{rows[i].Key, i}
	}
	slices.SortFunc(places, func(a, b place) int {
		if order := cmp.Compare(a.key, b.key); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(rows[a.index].Source, rows[b.index].Source), a.index-b.index)
	})
	ordered := make([]Stats, len(rows))
	for i, p := range places {
		ordered[i] = rows[p.index]
	}
	return ordered
}

func (h *host) appendStats(all []Stats) []Stats {
	now := h.lock()
	defer h.unlock()
	before := len(all)
	for _, c := range h.counters {
		all = c.appendCurrent(all, now)
	}
	if h.discovery != nil {
		all = h.discovery.appendStats(all, now)
	}
	for _, q := range h.quotas {
		all = q.appendStats(all, now, q.label != unexplored)
	}
	return h.common.appendStats(all, now, len(all) == before && h != h.budget.overflow)
}

// stats describes the limits of t's counters.
func (t *ticket) stats(now limit.Time) (all []Stats) {
	for _, claim := range t.Claims {
		if c, ok := claim.Line.Gate().(*counter); ok {
			all = c.appendStats(all, now)
		}
	}
	return all
}

// appendCurrent is appendStats for a counter whose rule may have changed or gone.
func (c *counter) appendCurrent(all []Stats, now limit.Time) []Stats {
	r := c.owner.budget.rules.Load().byID[c.rule.id]
	if r == nil {
		return all
	}
	c.follow(r)
	return c.appendStats(all, now)
}

func (c *counter) appendStats(all []Stats, now limit.Time) []Stats {
	s := Stats{
		Key: c.name, Name: c.rule.id, Source: "configured", Queue: c.Len(),
		InFlight: c.inFlight, MaxInFlight: c.rule.maxInFlight, Rate: c.meter.Rate(now),
	}
	if c.slots != nil {
		s.Queue += c.slots.Len()
	}
	if c.rule.by == nil {
		s.Host = c.owner.name()
	}
	if c.rule.id == discoveredRule {
		s.Name, s.Source = "", "discovered"
	}
	if len(c.limiters) == 0 && (s.MaxInFlight > 0 || s.Queue > 0) {
		all = append(all, s.utilized(0))
	}
	for i := range c.limiters {
		l := &c.limiters[i]
		level := l.Level(now)
		if c.shared != nil {
			level = c.shared.account.Level(now, i, level)
		}
		s.Limit, s.Per, s.Remaining = float64(l.N), l.Per, max(0, math.Floor(level.Available))
		s.Next = c.owner.budget.wallTime(level.Next)
		s.Reset = s.Next.Add(level.Full - level.Next)
		share := 1 - level.Available/float64(l.Capacity())
		if l.Capacity() < l.N { // a small bucket is mostly full or empty, which says little
			share = s.Rate / l.Rate()
		}
		all = append(all, s.utilized(share))
	}
	return all
}

// appendStats describes a quota with no known limit only if asked to, or if it holds requests.
func (q *quota) appendStats(all []Stats, now limit.Time, always bool) []Stats {
	b := q.owner.budget
	s := Stats{Key: q.name, Host: q.owner.name(), Queue: q.Len(), InFlight: q.state.InFlight(), Rate: q.meter.Rate(now)}
	if until := q.state.PausedUntil(); until > now {
		s.Paused = b.wallTime(until)
	}
	before := len(all)
	for _, r := range q.state.Reports(now) {
		s := s
		s.Source, s.Name, s.Limit, s.Per, s.Remaining = "reported", r.Unit, r.Limit, r.Per, math.Floor(r.Remaining)
		if r.Reset != 0 {
			s.Reset = b.wallTime(r.Reset)
		}
		all = append(all, s.utilized(1-r.Remaining/max(1, r.Limit)))
	}
	if rate, concurrency := q.state.Learned(); rate > 0 {
		s.Source, s.Limit, s.Per, s.MaxInFlight = "learned", rate, time.Second, concurrency
		all = append(all, s.utilized(s.Rate/rate))
	} else if concurrency > 0 {
		s.Source, s.MaxInFlight = "learned", concurrency
		all = append(all, s.utilized(0))
	}
	if len(all) == before && (always || s.Queue > 0 || !s.Paused.IsZero()) {
		all = append(all, s.utilized(0))
	}
	return all
}

// utilized returns s with its Utilization, given the share of its rate limit that is in use.
func (s Stats) utilized(share float64) Stats {
	if s.MaxInFlight > 0 {
		share = max(share, float64(s.InFlight)/float64(s.MaxInFlight))
	}
	if s.Queue > 0 || !s.Paused.IsZero() {
		share = 1
	}
	s.Utilization = min(max(share, 0), 1)
	return s
}
