package compare_test

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"github.com/throttle/throttle/bench/compare"
	"github.com/throttle/throttle/internal/arena"
)

// A peer that was wired wrongly would fail calls, and flatter ours.
func TestEveryClientRetriesEveryKindOfRejection(t *testing.T) {
	var scenarios []arena.Scenario
	for _, status := range []int{403, 429, 503} {
		s := scenario(t, "silent-bucket")
		s.Calls, s.Dialect = 200, arena.Bare(status)
		scenarios = append(scenarios, s)
	}
	scenarios[0].Dialect = arena.GitHub // a bare 403 is no rejection
	for i, race := range compare.Run(t, scenarios, 1) {
		if len(race.Scores) != 5 {
			t.Errorf("race %d has %d scores, want 5", i, len(race.Scores))
		}
		for _, s := range race.Scores {
			if s.Failed > 0 || s.Pace <= 0 {
				t.Errorf("race %d: got %+v, want a finished job", i, s)
			}
		}
	}
}

func TestGoGitHubRatelimitOutlastsAnHourlyQuota(t *testing.T) {
	s := scenario(t, "told-hourly-403")
	s.Calls = 5200
	scores := compare.Run(t, []arena.Scenario{s}, 1)[0].Scores
	i := slices.IndexFunc(scores, func(s compare.Score) bool { return s.Client == "go-github-ratelimit" })
	if i < 0 || scores[i].Failed > 0 {
		t.Errorf("got %+v, want no failed call from go-github-ratelimit", scores)
	}
}

func TestTableMarksWhereAPeerWins(t *testing.T) {
	ours := compare.Score{Client: "ours", Result: arena.Result{Pace: 0.95, Rejected: 1}}
	for _, test := range []struct {
		name         string
		peer         arena.Result
		row, summary string
	}{
		{"behind", arena.Result{Pace: 0.5, Rejected: 9}, "0.50 / 9.00 |  |", "faster in 0 and is rejected less in 0"},
		{"level as printed", arena.Result{Pace: 0.951, Rejected: 0.999}, "0.95 / 1.00 |  |", "faster in 0 and is rejected less in 0"},
		{"faster", arena.Result{Pace: 0.99, Rejected: 9}, "**0.99** / 9.00 | pace |", "faster in 1 and is rejected less in 0"},
		{"gentler", arena.Result{Pace: 0.5}, "0.50 / **0.00** | rejections |", "less in 1. One peer does both in 0"},
		{"both", arena.Result{Pace: 1}, "**1.00** / **0.00** | pace, rejections |", "both in 1"},
		{"fast by dropping calls", arena.Result{Pace: 3, Rejected: 9, Failed: 40}, "– / 9.00, 40% failed |  |", "faster in 0"},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := compare.Table([]compare.Race{{Scenario: "job", Scores: []compare.Score{ours, {Client: "peer", Result: test.peer}}}})
			for _, want := range []string{"| Scenario | ours | peer |", "| job | 0.95 / 1.00 | " + test.row, test.summary} {
				if !strings.Contains(got, want) {
					t.Errorf("no %q in\n%s", want, got)
				}
			}
		})
	}
}

func TestChartAccountsForEveryCall(t *testing.T) {
	s := scenario(t, "silent-bucket")
	s.Calls = 1200
	svg, err := compare.Chart(compare.Traces(t, s))
	if err != nil {
		t.Fatal(err)
	}
	var picture struct {
		Texts []string `xml:"g>text"`
	}
	if err := xml.Unmarshal(svg, &picture); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"throttle", "go-retryablehttp"} {
		if !slices.Contains(picture.Texts, want) {
			t.Errorf("no %q among %q", want, picture.Texts)
		}
	}
	if n := strings.Count(string(svg), ">1,200 accepted<"); n != 2 {
		t.Errorf("%d panels show every call accepted, want 2", n)
	}
	if len(svg) > 20<<10 {
		t.Errorf("the chart takes %d bytes, want at most 20 KiB", len(svg))
	}
}
