package compare

import (
	"testing"

	"github.com/throttle/throttle/internal/arena"
)

// A Race is the scores on one scenario. Ours comes first.
type Race struct {
	Scenario string
	Scores   []Score
}

// A Score is one client's mean pace and rejections over several seeds, and its worst failures.
type Score struct {
	Client string
	arena.Result
}

// Run races every client on every scenario.
func Run(t *testing.T, scenarios []arena.Scenario, seeds int) []Race {
	races := make([]Race, len(scenarios))
	t.Run("race", func(t *testing.T) {
		for i, s := range scenarios {
			t.Run(s.Name, func(t *testing.T) {
				t.Parallel()
				races[i].Scenario = s.Name
				for _, c := range clients(s) {
					races[i].Scores = append(races[i].Scores, Score{c.Name, arena.Mean(t, s, c, seeds)})
				}
			})
		}
	})
	return races
}
