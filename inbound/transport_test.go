package inbound_test

import (
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/inbound"
)

// A network carries requests to a handler in memory, with a delay each way.
type network struct {
	handler  http.Handler
	latency  time.Duration // of a round trip, on average
	rejected atomic.Int64

	mu     sync.Mutex
	random *rand.Rand
}

// travel takes from a quarter to three quarters of the latency, so messages overtake each other.
func (n *network) travel() {
	n.mu.Lock()
	d := n.latency/4 + time.Duration(n.random.Int64N(int64(n.latency/2)))
	n.mu.Unlock()
	time.Sleep(d)
}

func (n *network) RoundTrip(*http.Request) (*http.Response, error) {
	n.travel()
	resp := serve(n.handler, get(peer)).Result()
	if resp.StatusCode != http.StatusOK {
		n.rejected.Add(1)
	}
	n.travel()
	return resp, nil
}

const workers = 50

// timeJob returns how long the workers take to make that many calls.
func timeJob(calls int, call func()) time.Duration {
	start := time.Now()
	var started atomic.Int64
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for started.Add(1) <= int64(calls) {
				call()
			}
		})
	}
	wg.Wait()
	return time.Since(start)
}

// pace runs a job through a Transport with no configuration, and returns its speed as a share of
// that of a caller who knows the limits and is next to the server.
func pace(t *testing.T, limits []throttle.Limit, latency time.Duration) (share float64, rejected int64) {
	calls := 150
	for _, l := range limits {
		calls = max(calls, min(5*max(l.N, l.Burst), 1500))
	}
	rule := throttle.Rule{Name: "caller", By: inbound.ByCaller, Limits: limits}
	net := &network{latency: latency, random: rand.New(rand.NewPCG(1, 2))}
	const offset = 370 * time.Millisecond // so that the job does not begin with a window

	var best time.Duration
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(offset)
		patient := limited(t, inbound.Config{MaxWait: 1000 * time.Hour}, empty, rule)
		best = timeJob(calls, func() {
			for serve(patient, get(peer)).Code != http.StatusOK { // a leaky bucket's queue is full
				time.Sleep(limits[0].Per / time.Duration(limits[0].N))
			}
			time.Sleep(latency)
		})
	})
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(offset)
		net.handler = limited(t, inbound.Config{}, empty, rule)
		client := &http.Client{Transport: &throttle.Transport{Base: net}}
		share = best.Seconds() / timeJob(calls, func() {
			resp, err := client.Get("https://api.test/")
			if err != nil {
				t.Error(err)
				return
			}
			resp.Body.Close()
		}).Seconds()
	})
	return share, net.rejected.Load()
}

func TestTransportIsNeverRejected(t *testing.T) {
	forEachSetting(t, func(t *testing.T, limits []throttle.Limit) {
		for _, latency := range []time.Duration{2 * time.Millisecond, 80 * time.Millisecond} {
			t.Run(latency.String(), func(t *testing.T) {
				share, rejected := pace(t, limits, latency)
				t.Logf("pace %.2f", share)
				if rejected > 0 {
					t.Errorf("%d requests were rejected", rejected)
				}
			})
		}
	})
}
