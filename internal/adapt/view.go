package adapt

import (
	"slices"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

// This file is what a State tells others of itself.

// PausedUntil returns the end of the latest pause.
func (s *State) PausedUntil() limit.Time { return s.pause.until }

// Held returns the time before which no request can go, which may be now.
func (s *State) Held(now limit.Time) limit.Time {
	if until, reason := s.Ready(now, limit.Demand{Cost: 1, Hurry: limit.Never}); reason.Certain() {
		return until
	}
	return now
}

// Weighted reports whether a quota counts something other than requests, and so may reject one
// before it is spent.
func (s *State) Weighted() bool {
	return s.reports != nil && slices.ContainsFunc(s.reports.quotas, func(q *quota) bool { return q.weighted })
}

// InFlight returns the number of requests that await a reply.
func (s *State) InFlight() int { return int(s.traffic.flying) }

// ReplyTime returns the time within which nearly every reply comes, or 0 if none has.
func (s *State) ReplyTime() time.Duration { return s.traffic.latency.High() }

// Learned returns the requests a second and the requests at once that rejections have shown to be
// allowed. Either is 0 if it is not known.
func (s *State) Learned() (rate float64, concurrency int) {
	if s.learner == nil {
		return 0, 0
	}
	return s.learner.pacer.rate, int(s.learner.crowd.limit)
}

// Forecast returns how long it will be until that many more calls have gone, if a limit is known.
func (s *State) Forecast(now limit.Time, calls int, d limit.Demand) (took time.Duration, known bool) {
	paused := max(0, s.pause.until.Sub(now))
	rate, atOnce := s.Learned()
	if rate > 0 {
		if atOnce == 0 && s.learner.pacer.unproven() {
			return 0, false
		}
		took, known = paused+limit.Seconds(float64(calls)/rate), true
	}
	if atOnce > 0 {
		took, known = max(took, paused+scale(s.traffic.latency.Mean(), float64(calls)/float64(atOnce))), true
	}
	for _, q := range s.quotas() {
		wait, ok := q.forecast(now, float64(calls)*q.units(d.Cost), d.Keep*q.size)
		if !ok {
			return 0, false
		}
		took, known = max(took, paused, wait), true
	}
	return took, known
}

func (q *quota) forecast(now limit.Time, units, kept float64) (time.Duration, bool) {
	spare := q.report(now).Remaining - kept
	missing := units*q.unitPrice() - max(0, spare)
	switch {
	case missing <= 0:
		return 0, true
	case q.count.refill > 0:
		return limit.Seconds((missing - min(0, spare)) / q.count.refill), true
	case q.reset.span == 0:
		return 0, false
	}
	first := q.reset.latest.Sub(now)
	if first <= 0 {
		first = q.reset.span
	}
	return first + scale(q.reset.span, float64(int64((missing-1)/max(1, q.size-kept)))), true
}

// A Report is the present view of one reported quota.
type Report struct {
	Unit             string
	Limit, Remaining float64
	Per              time.Duration // 0 if unknown
	Reset            limit.Time    // 0 if unknown
	Weighted         bool          // it counts something other than requests
	Gradual          bool          // its units come back steadily
}

// Reports returns the reported quotas.
func (s *State) Reports(now limit.Time) (all []Report) {
	for _, q := range s.quotas() {
		all = append(all, q.report(now))
	}
	return all
}

func (s *State) quotas() []*quota {
	if s.reports == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.reports.quotas), func(q *quota) bool { return !q.binds() })
}

func (q *quota) report(now limit.Time) Report {
	r := Report{Unit: q.name.Unit, Limit: max(0, q.stated), Remaining: max(0, q.level(now))}
	r.Weighted, r.Gradual = q.weighted, q.count.refill > 0
	if r.Gradual {
		r.Per = limit.Seconds(r.Limit / q.count.refill)
	} else if r.Limit > 0 {
		r.Per = q.reset.span
	}
	if q.reset.stated && q.reset.latest > now {
		r.Reset = q.reset.latest
	} else if q.reset.stated {
		r.Remaining = max(r.Limit, r.Remaining)
	}
	return r
}
