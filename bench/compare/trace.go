package compare

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/throttle/throttle/internal/field"
)

// step is the span over which a trace counts. Shorter ones make the chart ragged and its file large.
const step = 4 * time.Second

// A Trace is what a provider did with one client's requests: how many it accepted and rejected in
// each step.
type Trace struct {
	Client             string
	Accepted, Rejected []int
}

// Traces runs a job with go-retryablehttp and with ours.
func Traces(t *testing.T, w field.World) []Trace {
	var traces []Trace
	for _, e := range []Entrant{Retryable, Ours} {
		r := &recorder{Client: e.Name}
		recorded := func(base http.RoundTripper, w field.World) http.RoundTripper {
			r.base, r.start = base, time.Now()
			return e.Client(r, w)
		}
		if s := field.Run(t, w, recorded)[0]; s.Failed > 0 {
			t.Fatalf("%s failed %d calls, which the chart would hide", e.Name, s.Failed)
		}
		traces = append(traces, r.Trace)
	}
	return traces
}

// A recorder stands between a client and its provider.
type recorder struct {
	base  http.RoundTripper
	start time.Time

	mu sync.Mutex
	Trace
}

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	i := int(time.Since(r.start) / step)
	resp, err := r.base.RoundTrip(req)

	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.Accepted) <= i {
		r.Accepted, r.Rejected = append(r.Accepted, 0), append(r.Rejected, 0)
	}
	if err == nil && resp.StatusCode == http.StatusOK {
		r.Accepted[i]++
	} else {
		r.Rejected[i]++
	}
	return resp, err
}
