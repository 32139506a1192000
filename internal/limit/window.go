package limit

import "time"

// A fixedWindow admits size units in each span of the clock. Debt is carried into later windows.
type fixedWindow struct {
	size int64
	span time.Duration
	end  Time
	used int64
}

func (w *fixedWindow) advance(now Time) {
	if now < w.end {
		return
	}
	passed := int64((now-w.end)/w.span) + 1
	if passed > w.used/w.size {
		w.used = 0
	} else {
		w.used -= passed * w.size
	}
	w.end += time.Duration(passed) * w.span
}

func (w *fixedWindow) ready(now Time, ahead, cost int) Time {
	w.advance(now)
	windows := (w.used + int64(ahead) + min(int64(cost), w.size) - 1) / w.size
	if windows <= 0 {
		return now
	}
	return w.end + times(windows-1, w.span)
}

func (w *fixedWindow) take(now Time, cost int) {
	w.advance(now)
	w.used += int64(cost)
}

func (w *fixedWindow) refund(now, taken Time, units int) {
	w.advance(now)
	if taken >= w.end-w.span { // what an earlier window did not use is gone
		w.used = max(0, w.used-int64(units))
	}
}

func (w *fixedWindow) level(now Time) Level {
	w.advance(now)
	return Level{
		Available: float64(w.size - w.used),
		Next:      max(w.end, w.ready(now, 0, 1)),
		Full:      w.ready(now, 0, int(w.size)),
	}
}

// times multiplies a span, stopping at Longest.
func times(n int64, span time.Duration) time.Duration {
	return time.Duration(min(n, int64(Longest/span))) * span
}
