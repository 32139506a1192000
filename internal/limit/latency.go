package limit

import "time"

// A Latency estimates how long replies take. Its zero value has seen none.
type Latency struct {
	mean, deviation time.Duration
	samples         int32
}

const (
	// latencyMemory is how many of the latest replies the estimate stands for.
	latencyMemory = 32
	// deviations reaches the 98th percentile of a typical, long-tailed latency. Under overload the
	// call at the head of the queue always has the least time left, so all of the tail would be lost. To
	// allow for more of it refuses more calls than it saves.
	deviations = 4
)

// Add takes in how long one reply took.
func (l *Latency) Add(took time.Duration) {
	l.samples = min(l.samples+1, latencyMemory)
	if l.samples > 1 {
		l.deviation += ((took - l.mean).Abs() - l.deviation) / time.Duration(l.samples)
	}
	l.mean += (took - l.mean) / time.Duration(l.samples)
}

// Mean returns the usual time.
func (l *Latency) Mean() time.Duration { return l.mean }

// High returns the time within which nearly every reply comes. It is a little above the mean even
// if all have taken the same.
func (l *Latency) High() time.Duration {
	return l.mean + max(deviations*l.deviation, l.mean/latencyMemory)
}
