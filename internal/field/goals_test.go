package field_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/throttle/throttle/internal/field"
)

// shortOfGoal holds what is reached in the scenarios that miss their goal. All have too many
// rejections, most of them from the tests of a hidden limit that keep the pace up in the random worlds.
var shortOfGoal = map[string]field.Goal{
	"hinted-four-processes": {Pace: 0.995, Rejected: 0.32},
	"shifty-retry-after":    {Pace: 0.965, Rejected: 1.75},
	"silent-503":            {Pace: 0.995, Rejected: 0.48},
	"silent-batches":        {Pace: 0.995, Rejected: 0.56},
	"silent-bucket":         {Pace: 0.995, Rejected: 0.52},
	"silent-four-processes": {Pace: 0.995, Rejected: 4.7},
	"silent-next-door":      {Pace: 0.995, Rejected: 0.32},
}

func TestScenariosKeepTheirFigures(t *testing.T) {
	t.Parallel()
	for _, s := range field.Scenarios {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			runs := 3
			if s.Calls > 12_000 { // a long job is its own average
				runs = 1
			}
			got := field.Summarise(field.Sweep(t, s.Worlds(runs), field.Throttle)[0])
			t.Logf("pace %.3f, %.2f rejections for each 100 calls, %d runs with a failed call", got.Mean, got.Rejected, got.Failing)
			want := cmp.Or(shortOfGoal[s.Name], s.Goal)
			if !want.MetBy(got) {
				t.Errorf("want %+v and no failed call", want)
			}
		})
	}
}

// TestFirstWorldsKeepTheirFigures holds the first seeds of each family to what the library reaches.
// A few worlds vary from run to run, since waiters that move to another quota do so in any order.
func TestFirstWorldsKeepTheirFigures(t *testing.T) {
	t.Parallel()
	for _, want := range []struct {
		family       field.Family
		worlds       int
		bad          []uint64 // the seeds that may be
		median, mean float64  // at least
		rejected     float64  // at most
	}{
		{family: field.Jobs, worlds: 16, median: 0.985, mean: 0.96, rejected: 0.95},
		{family: field.Services, worlds: 14, median: 0.999, mean: 0.995, rejected: 0.5},
		{family: field.HardJobs, worlds: 9, bad: []uint64{5}, median: 0.97, mean: 0.94, rejected: 3.7},
		{family: field.HardServices, worlds: 10, bad: []uint64{4}, median: 0.995, mean: 1.03, rejected: 3.6},
		{family: field.LightServices, worlds: 6, bad: []uint64{2}, median: 1, mean: 1, rejected: 0.06},
	} {
		t.Run(want.family.Name, func(t *testing.T) {
			t.Parallel()
			scores := field.Sweep(t, want.family.Worlds(0, want.worlds), field.Throttle)[0]
			for _, s := range scores {
				if s.Bad() && !slices.Contains(want.bad, s.World.Seed) {
					t.Errorf("seed %d: %v", s.World.Seed, s)
				}
			}
			got := field.Summarise(scores)
			t.Logf("median: %.3f, mean: %.3f, rejected: %.2f", got.Median, got.Mean, got.Rejected)
			if got.Median < want.median || got.Mean < want.mean || got.Rejected > want.rejected {
				t.Errorf("want median: %v, mean: %v, rejected: %v", want.median, want.mean, want.rejected)
			}
		})
	}
}

// TestAwkwardProvidersAreFollowed names one world for each way in which a provider can mislead.
func TestAwkwardProvidersAreFollowed(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		world           field.World
		share, rejected float64
	}{
		"points under the name of requests":           {field.HardJobs.Draw(200_052), 0.99, 1.5},
		"tokens, and replies slower than a window":    {field.HardJobs.Draw(200_170), 0.35, 70},
		"an early reset that earns a penalty":         {field.HardJobs.Draw(200_063), 0.9, 0.05},
		"two limits, of which the nearer is shown":    {field.HardJobs.Draw(200_076), 0.96, 5.8},
		"a window that begins with nothing left":      {field.Services.Draw(200_504), 0.99, 0},
		"old replies during a closure":                {field.Services.Draw(200_757), 1, 7.5},
		"a hidden limit that a service just exceeds":  {field.Services.Draw(201_512), 1.2, 17},
		"two limits, and a sliding one is the nearer": {field.HardJobs.Draw(301_101), 0.93, 0.5},
		"rejections before the first reading":         {field.Jobs.Draw(202_299), 0.9, 3.9},
		"a hidden burst before a reported quota":      {field.Jobs.Draw(200_854), 0.99, 1.6},
		"a quota of two, and slow replies":            {field.HardServices.Draw(200_783), 0.8, 10},
		"slow faults beside quick rejections":         {field.Jobs.Draw(202_933), 0.95, 0.8},
		"strays in the first burst":                   {field.Jobs.Draw(301_028), 0.95, 0.8},
		"a rate that was measured across an outage":   {field.Services.Draw(90_282), 0.85, 4},
		"a small log whose bursts must be smoothed":   {field.Jobs.Draw(300_383), 0.96, 0.2},
		"a bucket that an even pace leaves full":      {field.Jobs.Draw(20_751), 0.79, 0.9},
		"a slow fault before the first rejection":     {field.LightServices.Draw(300_316), 1, 0.3},
		"a small limit that a service keeps testing":  {field.Services.Draw(200_777), 0.99, 13},
		"a bucket that counts its rejections":         {field.Jobs.Draw(300_846), 0.98, 1.5},
		"a backlog when a route is set apart":         {field.Services.Draw(300_560), 0.7, 5},
		"a test that is held until it fits":           {field.HardJobs.Draw(300_388), 0.985, 1.2},
		"old rejections that fell on one route":       {field.Jobs.Draw(301_463), 0.99, 0.8},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := field.Run(t, tt.world, field.Throttle)[0]
			t.Logf("share %.3f, rejected %.2f", got.Share, got.Rejected)
			if got.Share < tt.share || got.Rejected > tt.rejected || got.Failed > 0 || got.Slower > 0.25 {
				t.Errorf("got %v, want a share of %v with %v rejected", got, tt.share, tt.rejected)
			}
		})
	}
}
