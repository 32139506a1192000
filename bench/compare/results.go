package compare

import (
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/throttle/throttle/internal/field"
)

// FirstSeed is where the published sweeps begin, far from the seeds that the tests use.
const FirstSeed = 100_000

// A Result is how one entrant did in one family of worlds, or in the runs of one scenario.
type Result struct {
	Client string
	field.Summary
}

// Results are those of some entrants, by the name of the family or scenario. The peers' take long
// to measure and seldom change, so they are kept apart from ours.
type Results struct {
	Scores map[string][]Result
	Worst  map[string]string // the world of each family in which the first entrant had its least share
}

// Measure scores the entrants in so many jobs and services, a fifth as many of each other family
// and so many runs of each scenario, in place of the results that r had there. Each family is a
// subtest, and so are the scenarios.
func (r *Results) Measure(t *testing.T, entrants []Entrant, worlds, runs int) {
	if r.Scores == nil {
		r.Scores, r.Worst = map[string][]Result{}, map[string]string{}
	}
	for _, f := range field.Families {
		t.Run(f.Name, func(t *testing.T) {
			n := worlds
			if f.Name != field.Jobs.Name && f.Name != field.Services.Name {
				n = max(1, worlds/5)
			}
			scores := r.measure(t, f.Name, f.Worlds(FirstSeed, n), entrants)
			worst := slices.MinFunc(scores[0], func(a, b field.Score) int { return cmp.Compare(a.Share, b.Share) })
			r.Worst[f.Name] = worst.World.String()
		})
	}
	t.Run("scenarios", func(t *testing.T) {
		for _, s := range field.Scenarios {
			r.measure(t, s.Name, s.Worlds(runs), entrants)
		}
	})
}

func (r *Results) measure(t *testing.T, name string, worlds []field.World, entrants []Entrant) [][]field.Score {
	var clients []field.Client
	for _, e := range entrants {
		clients = append(clients, e.Client)
	}
	scores := field.Sweep(t, worlds, clients...)
	r.Scores[name] = make([]Result, len(entrants))
	for i, e := range entrants {
		r.Scores[name][i] = Result{e.Name, field.Summarise(scores[i])}
	}
	return scores
}

// Beside returns r's results, followed in each family and scenario by the peers'.
func (r Results) Beside(peers Results) Results {
	both := Results{Scores: map[string][]Result{}, Worst: r.Worst}
	for name, ours := range r.Scores {
		both.Scores[name] = slices.Concat(ours, peers.Scores[name])
	}
	return both
}

// Save writes the results as JSON.
func (r Results) Save(path string) error {
	data, err := json.MarshalIndent(r, "", "\t")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

// Load reads what Save wrote.
func Load(path string) (r Results, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(data, &r)
	return r, err
}
