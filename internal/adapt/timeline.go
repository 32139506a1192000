package adapt

import (
	"slices"

	"github.com/throttle/throttle/internal/limit"
)

// A timeline remembers when the latest accepted requests were sent. Under a large limit it keeps only
// every so many, so that it always reaches back a few times the limit's size.
type timeline struct {
	times  []limit.Time
	stride int64
	first  int64 // strides before times[0]
}

const timesPerSize, mostTimes = 128, 640

func newTimeline(size float64, t *traffic) timeline {
	stride := 1 + int64(min(size, wideOpen))/timesPerSize
	return timeline{[]limit.Time{t.lastSent}, stride, (t.accepted() - 1) / stride}
}

// add records a request. It takes the place of any that have been rejected since the last. Rather
// than grow, the timeline forgets what went before a horizon.
func (l *timeline) add(now, horizon limit.Time, t *traffic) {
	if len(l.times) == cap(l.times) {
		old, _ := slices.BinarySearch(l.times, horizon)
		if old = max(old-1, len(l.times)-mostTimes); old > len(l.times)/8 {
			l.times, l.first = slices.Delete(l.times, 0, old), l.first+int64(old)
		}
	}
	strides := (t.accepted() + l.stride - 1) / l.stride
	l.first = min(l.first, strides-1) // some of those before the first may have been rejected too
	if l.times = l.times[:min(strides-l.first, int64(len(l.times)))]; t.accepted()%l.stride == 0 {
		l.times = append(l.times, now)
	}
}

// reach returns how many requests the timeline covers.
func (l *timeline) reach() float64 { return float64(int64(len(l.times)) * l.stride) }

// back returns when the request n before the last one by then was sent, or else the oldest known.
func (l *timeline) back(by limit.Time, n float64) limit.Time {
	i := len(l.times)
	if by < l.times[i-1] {
		i, _ = slices.BinarySearch(l.times, by+1)
	}
	return l.times[max(0, i-1-int(min(n, wideOpen))/int(l.stride))]
}
