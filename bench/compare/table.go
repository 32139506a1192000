package compare

import (
	"fmt"
	"math"
	"strings"

	"github.com/throttle/throttle/bench/internal/page"
)

// A lead says on which measures a peer is ahead of ours.
type lead struct{ pace, rejections bool }

// over compares the figures as they are printed. A client that drops calls finishes early, so its
// pace does not count.
func (s Score) over(ours Score) lead {
	return lead{
		pace:       s.Failed == 0 && (ours.Failed > 0 || printed(s.Pace) > printed(ours.Pace)),
		rejections: printed(s.Rejected) < printed(ours.Rejected),
	}
}

func printed(figure float64) float64 { return math.Round(100*figure) / 100 }

func (s Score) cell(l lead) string {
	if s.Failed > 0 {
		return fmt.Sprintf("– / %s, %.3g%% failed", figure(s.Rejected, l.rejections), s.Failed)
	}
	return figure(s.Pace, l.pace) + " / " + figure(s.Rejected, l.rejections)
}

func figure(x float64, bold bool) string {
	if bold {
		return fmt.Sprintf("**%.2f**", printed(x))
	}
	return fmt.Sprintf("%.2f", printed(x))
}

// Table returns the races as Markdown, with a count of those in which a peer wins.
func Table(races []Race) string {
	heading := []string{"Scenario"}
	for _, s := range races[0].Scores {
		heading = append(heading, s.Client)
	}

	var rows [][]string
	var faster, gentler, both int
	for _, race := range races {
		row := []string{race.Scenario}
		var best lead
		outright := false
		for _, s := range race.Scores {
			l := s.over(race.Scores[0])
			row = append(row, s.cell(l))
			best = lead{best.pace || l.pace, best.rejections || l.rejections}
			outright = outright || l.pace && l.rejections
		}
		var wins []string
		if best.pace {
			wins, faster = append(wins, "pace"), faster+1
		}
		if best.rejections {
			wins, gentler = append(wins, "rejections"), gentler+1
		}
		if outright {
			both++
		}
		rows = append(rows, append(row, strings.Join(wins, ", ")))
	}
	return page.Table(append(heading, "A peer wins on"), rows) + fmt.Sprintf(
		"\nOf %d scenarios, a peer is faster in %d and is rejected less in %d. One peer does both in %d.\n",
		len(races), faster, gentler, both)
}
