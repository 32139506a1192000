package metric

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
)

func admit(r *Recorder, host string, times int) {
	for range times {
		r.tally(host).count(admissions, "")
	}
}

func admitted(r *Recorder) (byHost map[string]float64, total float64) {
	byHost = map[string]float64{}
	for _, c := range r.Counts() {
		byHost[c.Host] = c.Value(admissions, "")
		total += byHost[c.Host]
	}
	return byHost, total
}

func crowd(r *Recorder, hosts, times int) {
	for i := range hosts {
		admit(r, fmt.Sprint("crowd", i), times)
	}
}

func TestEveryCellHasOneCounter(t *testing.T) {
	if last := Counters[len(Counters)-1]; last.first+len(last.Reasons) != cells {
		t.Errorf("the counters need %d cells, and a tally has %d", last.first+len(last.Reasons), cells)
	}
}

func TestBusyLatecomersWinNames(t *testing.T) {
	r := NewRecorder()
	for i := range 10_000 {
		admit(r, fmt.Sprint("crowd", i), 1)
		if i >= 5000 {
			admit(r, fmt.Sprint("busy", i%MaxHosts), 1)
		}
	}
	byHost, total := admitted(r)
	for i := range MaxHosts {
		if host := fmt.Sprint("busy", i); byHost[host] == 0 {
			t.Errorf("%s has no name", host)
		}
	}
	if len(byHost) != MaxHosts+1 || total != 15_000 || len(r.rivals) > maxRivals {
		t.Errorf("%d labels count %v of 15000 events, with %d rivals", len(byHost), total, len(r.rivals))
	}
}

func TestEqualHostsKeepTheirNames(t *testing.T) {
	r := NewRecorder()
	for range 200 {
		crowd(r, 4*MaxHosts, 1)
	}
	byHost, _ := admitted(r)
	for i := range MaxHosts {
		if host := fmt.Sprint("crowd", i); byHost[host] != 200 {
			t.Errorf("%s counts %v of 200", host, byHost[host])
		}
	}
}

func TestACrawlRenamesOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, seen := NewRecorder(), map[string]bool{}
		for i := range 3600 { // each host is busier than the last
			host := fmt.Sprint("site", i)
			admit(r, host, 20+i/10)
			seen[r.label(host)] = true
			time.Sleep(time.Second)
		}
		if most := 2*MaxHosts + 60 + 1; len(seen) > most || len(seen) <= 2*MaxHosts {
			t.Errorf("an hour saw %d labels, want over %d and at most %d", len(seen), 2*MaxHosts, most)
		}
	})
}

func TestFormerlyBusyHostGivesWayWithoutABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRecorder()
		crowd(r, MaxHosts, 1000)
		admit(r, "new", 100)
		if byHost, _ := admitted(r); byHost[Other] != 100 {
			t.Fatalf("a quiet host took a name: %v", byHost)
		}
		time.Sleep(2 * time.Hour)
		admit(r, "new", 100)
		if byHost, _ := admitted(r); byHost["new"] == 0 || byHost["new"]+byHost[Other] != 200 {
			t.Errorf("new counts %v and the rest %v, want 200 between them", byHost["new"], byHost[Other])
		}
	})
}

func TestConcurrentCountsAddUp(t *testing.T) {
	r := NewRecorder()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			crowd(r, 500, 1)
			r.Counts()
		})
	}
	wg.Wait()
	if _, total := admitted(r); total != 4000 {
		t.Errorf("counted %v of 4000", total)
	}
}

func TestWaitsFillTheirBuckets(t *testing.T) {
	r := NewRecorder()
	for _, d := range []time.Duration{time.Second, 2 * time.Second, 2 * time.Hour} {
		r.Hooks(nil).WaitEnd(context.Background(), throttle.Event{Host: Other, Reason: "unheard of", Wait: d})
	}
	counts := r.Counts()[0]
	count, sum, upTo := counts.Waits()
	if count != 3 || sum != 7203 || counts.Value(held, "other") != sum || upTo[0.5] != 0 || upTo[1] != 1 || upTo[3600] != 2 {
		t.Errorf("count %d, sum %v, buckets %v", count, sum, upTo)
	}
}

func TestLevels(t *testing.T) {
	r := NewRecorder()
	admit(r, "a", 1)
	got := r.Levels([]throttle.Stats{
		{Key: "a", Host: "a", Source: "configured", Name: "*", Limit: 10, Per: time.Second, Remaining: 9, Queue: 3, Rate: 1},
		{Key: "a", Host: "a", Source: "configured", Name: "*", Limit: 120, Per: time.Minute, Queue: 3, Rate: 1, Utilization: 1},
		{Key: "a#1", Host: "a", Source: "learned", Limit: 5, Per: time.Second, Queue: 4, InFlight: 1, Rate: 2},
		{Key: "a#1", Host: "a", Source: "reported", Name: "tokens", Limit: 99, Remaining: 70, Queue: 4, InFlight: 1, Rate: 2, Utilization: 0.3},
		{Key: "a#2", Host: "a", Source: "reported", Limit: 60, Per: time.Minute, Remaining: 30, Queue: 1, InFlight: 2, Rate: 3, Utilization: 0.5},
		{Key: "b", Host: "b"},
	})
	if len(got) != 3 {
		t.Fatalf("got %d levels, want 3", len(got))
	}
	for i, want := range []Levels{
		{Host: "a", Quota: "*", queue: 3, rate: 1, limit: 2, utilization: 1},
		{Host: "a", Quota: "(provider)", queue: 5, inFlight: 3, rate: 5, limit: 6, remaining: 30, utilization: 0.5},
	} {
		if !reflect.DeepEqual(*got[i], want) {
			t.Errorf("got %+v, want %+v", *got[i], want)
		}
	}
	if l := got[2]; l.Host != Other || !math.IsNaN(l.limit) || !math.IsNaN(l.remaining) {
		t.Errorf("an unnamed host with no limit shows %+v", *l)
	}
}

func TestLevelsKeepTheLongestQueues(t *testing.T) {
	stats := []throttle.Stats{{Key: Other, Host: "unnamed", Name: Other, Source: "configured", Queue: 5000}}
	for i := range 1000 {
		name := fmt.Sprint("rule", i)
		stats = append(stats, throttle.Stats{Key: name, Name: name, Source: "configured", Queue: i})
	}
	queues, total := map[string]float64{}, 0.0
	for _, l := range NewRecorder().Levels(stats) {
		queues[l.Quota] = l.queue
		total += l.queue
	}
	if len(queues) != MaxQuotas || queues["rule999"] != 999 || total != 5000+999*1000/2 {
		t.Errorf("%d quotas hold %v: %v", len(queues), total, queues)
	}
}
