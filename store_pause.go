package throttle

import (
	"context"
	"time"

	"github.com/throttle/throttle/internal/limit"
)

const (
	// The store's word on a pause is good for pauseFresh, which leaves the rest of storeWait for
	// another process to write one. Busy keys read it again in its last pauseEarly, without waiting.
	pauseFresh = 200 * time.Millisecond
	pauseEarly = 50 * time.Millisecond

	// pauseBlur is how much later a pause must end than a known one, to count as another.
	pauseBlur = 5 * time.Millisecond
)

// A sharedPause keeps a quota's pauses in step with those of other processes.
type sharedPause struct {
	link
	quota *quota
	fresh limit.Time // until when requests may go without asking
	ours  limit.Time // the end of a pause that the store has yet to hear of

	// The pause on record, which is acted on only once.
	known, forgotten limit.Time
}

// sharing returns nil if q's pauses stay in this process. Those of the overflow host do, since it
// stands for different hosts in each.
func (q *quota) sharing() *sharedPause {
	if b := q.owner.budget; q.shared == nil && b.config.Store != nil && q.owner != b.overflow {
		q.shared = &sharedPause{quota: q}
		q.shared.link = link{key: &q.key, errand: q.shared}
	}
	return q.shared
}

// ready adds the store's say to the quota's own answer.
func (s *sharedPause) ready(from, own limit.Time, why limit.Reason) (limit.Time, limit.Reason) {
	if max(from, own) < s.fresh-pauseEarly {
		return own, why
	}
	switch now := max(from, s.budget().now()); {
	case own > now:
	case now < s.fresh:
		s.start(now)
	default:
		if until, reason, alone := s.consult(now); !alone {
			return until, reason
		}
	}
	return own, why
}

// publish tells the other processes that no request can go before until.
func (s *sharedPause) publish(now, until limit.Time) {
	if until > now && s.isNews(now, until) {
		s.ours = max(s.ours, until)
		s.start(now)
	}
}

func (s *sharedPause) isNews(now, until limit.Time) bool {
	return now >= s.forgotten || until > s.known+pauseBlur
}

func (s *sharedPause) prepare(sent limit.Time, _ bool) storeCall {
	name, ours := s.quota.name, s.ours
	pause := max(0, ours-sent)
	if pause == 0 && s.failed == 0 && sent < s.fresh-pauseEarly {
		return nil
	}
	keep := min(pause, s.budget().config.MaxPause)
	return func(ctx context.Context, store Store) (func(limit.Time), error) {
		left, kept, err := store.Pause(ctx, name, pause, keep)
		left, kept = min(left, limit.Longest), min(kept, limit.Longest)
		return func(now limit.Time) {
			s.fresh = max(sent+pauseFresh, now+pauseBlur)
			if s.ours == ours {
				s.ours = 0
			}
			if left <= 0 || !s.isNews(sent, sent+left) {
				return
			}
			s.known, s.forgotten = now+left, now+kept
			if left > pause+pauseBlur || pause == 0 { // it is not ours coming back
				s.obey(now, left, kept)
			}
		}, err
	}
}

// obey holds the quota as if its own request had met the pause.
func (s *sharedPause) obey(now limit.Time, pause, keep time.Duration) {
	s.quota.state.Pause(now + pause)
	s.quota.refuseIfTooLong(now, pause, keep)
}

func (s *sharedPause) fail() {}

func (s *sharedPause) due(now limit.Time) limit.Time {
	if s.ours > now {
		return now
	}
	return limit.Never
}
