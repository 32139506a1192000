package throttle

import "time"

// SkewClock makes a new budget believe that the time of day is off by d.
func (b *Budget) SkewClock(d time.Duration) { b.epoch += d }
