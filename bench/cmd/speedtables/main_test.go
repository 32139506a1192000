package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throttle/throttle/bench/internal/page"
)

const output = `goos: linux
goarch: arm64
cpu: Test Chip
BenchmarkX/case=the_peer/mode=serial-4    10 1000 ns/op 3 allocs/call
BenchmarkX/case=the_peer/mode=parallel-4  10 1000 ns/op 3 allocs/call
BenchmarkX/case=ours_a/mode=serial-4      10  400 ns/op 0 allocs/call
BenchmarkX/case=ours_a/mode=serial-4      10 9000 ns/op 0 allocs/call
BenchmarkX/case=ours_a/mode=serial-4      10  500 ns/op 0 allocs/call
BenchmarkX/case=ours_a/mode=parallel-4    10  100 ns/op 0 allocs/call
BenchmarkX/case=ours_b/mode=serial-4      10  200 ns/op 0 allocs/call
BenchmarkX/case=ours_b/mode=parallel-4    10 1200 ns/op 1 allocs/call
`

const blank = "<!-- machine --><!-- /machine --><!-- X --><!-- /X -->"

// published returns the page that output makes with these targets.
func published(t *testing.T, output string, targets ...target) (string, error) {
	path := tempPage(t, []byte(blank))
	err := publish(strings.NewReader(output), path, []table{{"X", withAllocations(modes("", "")), targets}})
	text, _ := os.ReadFile(path)
	return string(text), err
}

func tempPage(t *testing.T, text []byte) string {
	path := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTargetsAreJudgedByTheWorstMedian(t *testing.T) {
	got, err := published(t, output,
		ratio("ours", "ours", "the peer", 0.5),
		atMost("ours", "ours", allocations, 0),
		target{title: "band", rows: "ours", units: []string{nanoseconds}, lo: 250, hi: 1400},
		target{title: "floor", rows: "ours", units: []string{nanoseconds}, lo: 150, hi: unbounded},
	)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"Test Chip with GOMAXPROCS=4, linux/arm64, go",
		"| the peer | 1,000 | 1,000 | 3.00 |\n| ours a | 500 | 100 | 0.00 |",
		"ours ÷ the peer, at most 0.5 | 0.50 met | 1.20 **missed** |  |",
		"ours, at most 0 |  |  | 1.00 **missed** |",
		"band, 250 to 1400 | 200 **missed** | 100 **missed** |",
		"floor, at least 150 | 200 met | 100 **missed** |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}

func TestAnIncompleteRunChangesNothing(t *testing.T) {
	for _, test := range []struct {
		name, output string
		targets      []target
	}{
		{"no output", "", nil},
		{"a missing cell", output + "BenchmarkX/case=more/mode=serial-4 1 1 ns/op\n", nil},
		{"a broken line", output + "BenchmarkX/case=more 1 x ns/op\n", nil},
		{"a target with no rows", output, []target{ratio("gone", "gone", "the peer", 1)}},
		{"a target with no peer", output, []target{ratio("ours", "ours", "gone", 1)}},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got, err := published(t, test.output, test.targets...); err == nil || got != blank {
				t.Errorf("got %q and error %v, want an error and no change", got, err)
			}
		})
	}
}

func TestTheDocsHaveAPlaceForEachTable(t *testing.T) {
	text, err := os.ReadFile("../../../docs/benchmarks.md")
	if err != nil {
		t.Fatal(err)
	}
	parts := map[string]string{"arena": "", "machine": ""}
	for _, table := range tables {
		parts[table.benchmark] = ""
	}
	if err := page.Rewrite(tempPage(t, text), parts); err != nil {
		t.Error(err)
	}
}
