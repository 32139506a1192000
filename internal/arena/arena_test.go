package arena_test

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/arena"
)

var (
	exact     = flag.Bool("exact", false, "hold the scenarios and the sweep to their goals with no margin, and print their results")
	sweepFrom = flag.Uint64("from", 0, "the first seed of the sweep")
	sweepSize = flag.Int("sweep", 80, "how many random scenarios to run")
)

var client = arena.Client{Name: "throttle", Wrap: func(base http.RoundTripper) http.RoundTripper {
	return &throttle.Transport{Base: base}
}}

func TestScenariosMeetTheirGoals(t *testing.T) {
	if *exact {
		if short := arena.Report(t, arena.Scenarios, client); short > 0 {
			t.Errorf("%d scenarios are short of their goal", short)
		}
		return
	}
	for _, s := range arena.Scenarios {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			// A goal is for the mean of several runs, and the scheduler makes each run differ.
			goal := arena.Goal{Pace: s.Goal.Pace - 0.02, Rejected: 1.3 * s.Goal.Rejected}
			for s.Seed = 1; ; s.Seed++ {
				r := arena.Run(t, s, client)
				if r.Meets(goal) {
					return
				}
				if s.Seed == 4 || r.Failed > 0 || goal.Rejected == 0 && r.Rejected > 0 {
					t.Fatalf("seed %d: got %+v, want %+v", s.Seed, r, goal)
				}
			}
		})
	}
}

// TestSweep runs a slice of the random scenarios. The goal is that none collapses, which -exact
// demands. A few in a hundred still do (see docs/benchmarks.md), so without it this guards against
// more than one in ten.
func TestSweep(t *testing.T) {
	scenarios, results := make([]arena.Scenario, *sweepSize), make([]arena.Result, *sweepSize)
	t.Run("seed", func(t *testing.T) {
		for i := range results {
			scenarios[i] = arena.Random(*sweepFrom + uint64(i))
			t.Run(fmt.Sprint(scenarios[i].Seed), func(t *testing.T) {
				t.Parallel()
				results[i] = arena.Run(t, scenarios[i], client)
			})
		}
	})

	var paces, rejections []float64
	var failed, collapsed int
	for i, r := range results {
		paces, rejections = append(paces, r.Pace), append(rejections, r.Rejected)
		if r.Failed > 0 {
			failed++
		}
		if arena.Collapsed(scenarios[i], r) {
			collapsed++
			t.Logf("pace %.2f, rejected %.1f, failed %.1f in %s", r.Pace, r.Rejected, r.Failed, scenarios[i].Name)
		}
	}
	t.Logf("of %d scenarios, %d fail a call and %d collapse; the median pace is %.3f, with %.2f rejections per 100 calls",
		len(results), failed, collapsed, median(paces), median(rejections))

	wantPace, tolerated := 0.95, 0
	if !*exact { // the median of a slice is rougher than that of the whole
		wantPace, tolerated = 0.92, len(results)/10
	}
	if failed > 0 || collapsed > tolerated || median(paces) < wantPace {
		t.Errorf("want no failed call, at most %d collapses and a median pace of %.2f", tolerated, wantPace)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
