package compare

import (
	"testing"
	"time"

	"github.com/throttle/throttle/internal/arena"
)

// step is the span over which a trace counts. Shorter ones make the chart ragged and its file large.
const step = 4 * time.Second

// A Trace is what a provider did with one client's requests: how many it accepted and rejected in
// each step.
type Trace struct {
	Client             string
	Accepted, Rejected []int
}

// Traces runs s with plain retries and with ours.
func Traces(t *testing.T, s arena.Scenario) []Trace {
	var traces []Trace
	for _, c := range []arena.Client{rejectionOf(s).plainRetries(), ours} {
		trace := Trace{Client: c.Name}
		s.Trace = trace.add
		if r := arena.Run(t, s, c); r.Failed > 0 {
			t.Fatalf("%s failed %.3g%% of its calls, which the chart would hide", c.Name, r.Failed)
		}
		traces = append(traces, trace)
	}
	return traces
}

func (t *Trace) add(at time.Duration, accepted bool) {
	i := int(at / step)
	for len(t.Accepted) <= i {
		t.Accepted, t.Rejected = append(t.Accepted, 0), append(t.Rejected, 0)
	}
	if accepted {
		t.Accepted[i]++
	} else {
		t.Rejected[i]++
	}
}
