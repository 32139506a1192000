package limit

import "time"

// A Meter estimates a recent rate from the counts of this span and the one before.
type Meter struct {
	start             Time
	current, previous float32
}

const meterSpan = 5 * time.Second

// Add counts units.
func (m *Meter) Add(now Time, units int) {
	if age := now - m.start; age >= 2*meterSpan {
		*m = Meter{start: now}
	} else if age >= meterSpan {
		*m = Meter{start: m.start + meterSpan, previous: m.current}
	}
	m.current += float32(units)
}

// Rate returns the units counted each second, lately.
func (m *Meter) Rate(now Time) float64 {
	m.Add(now, 0)
	faded := 1 - float64(now-m.start)/float64(meterSpan)
	return (float64(m.current) + faded*float64(m.previous)) / meterSpan.Seconds()
}
