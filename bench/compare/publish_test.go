package compare_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/throttle/throttle/bench/compare"
	"github.com/throttle/throttle/bench/internal/page"
	"github.com/throttle/throttle/internal/arena"
)

var (
	docs  = flag.String("docs", "", "the directory in which TestPublish rewrites the table and the chart")
	seeds = flag.Int("seeds", 3, "runs of each client on each scenario")
)

func TestPublish(t *testing.T) {
	if *docs == "" {
		t.Skip("scripts/bench runs this")
	}
	t.Run("table", func(t *testing.T) {
		if *seeds < 1 {
			t.Fatalf("-seeds is %d, and must be positive", *seeds)
		}
		races := compare.Run(t, arena.Scenarios, *seeds)
		if t.Failed() {
			return
		}
		table := compare.Table(races) + fmt.Sprintf("Runs of each: %d, with %s.", *seeds, runtime.Version())
		if err := page.Rewrite(filepath.Join(*docs, "benchmarks.md"), map[string]string{"arena": table}); err != nil {
			t.Fatal(err)
		}
	})
	t.Run("chart", func(t *testing.T) {
		svg, err := compare.Chart(compare.Traces(t, scenario(t, "silent-bucket")))
		if err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(*docs, "img", "requests.svg"), svg, 0o644); err != nil {
			t.Fatal(err)
		}
	})
}

func scenario(t *testing.T, name string) arena.Scenario {
	i := slices.IndexFunc(arena.Scenarios, func(s arena.Scenario) bool { return s.Name == name })
	if i < 0 {
		t.Fatalf("the arena has no scenario %q", name)
	}
	return arena.Scenarios[i]
}
