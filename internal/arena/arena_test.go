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
	exact     = flag.Bool("exact", false, "print the arena's table, and hold each scenario to its goal with no margin")
	sweepFrom = flag.Uint64("from", 0, "the first seed of the sweep")
	sweepSize = flag.Int("sweep", 40, "how many random scenarios to run")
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
			goal := arena.Goal{Pace: s.Goal.Pace - 0.05, Rejected: 2 * s.Goal.Rejected}
			s.Seed = 1
			if r := arena.Run(t, s, client); !r.Meets(goal) {
				t.Errorf("got %+v, want %+v", r, goal)
			}
		})
	}
}

func TestSweepNeverCollapses(t *testing.T) {
	results := make([]arena.Result, *sweepSize)
	t.Run("seed", func(t *testing.T) {
		for i := range results {
			s := arena.Random(*sweepFrom + uint64(i))
			t.Run(fmt.Sprint(s.Seed), func(t *testing.T) {
				t.Parallel()
				if results[i] = arena.Run(t, s, client); arena.Collapsed(s, results[i]) {
					t.Errorf("pace %.2f, rejected %.1f, failed %.1f in %s", results[i].Pace, results[i].Rejected, results[i].Failed, s.Name)
				}
			})
		}
	})

	var paces, rejections []float64
	for _, r := range results {
		paces, rejections = append(paces, r.Pace), append(rejections, r.Rejected)
	}
	slices.Sort(paces)
	slices.Sort(rejections)
	median := paces[len(paces)/2]
	fmt.Printf("%d scenarios: median pace %.3f, median rejections per 100 calls %.2f\n", len(paces), median, rejections[len(paces)/2])
	if median < 0.95 {
		t.Errorf("the median pace is %.3f, want at least 0.95", median)
	}
}
