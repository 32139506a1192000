package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/throttle/throttle/bench/internal/page"
)

// A table has a row for each case of a benchmark, and then one for each target.
type table struct {
	benchmark string // also the name of its markers
	columns   []column
	targets   []target
}

// A column shows one unit. With several variants it shows the highest of them.
type column struct {
	title    string
	variants []string
	unit     string
	decimals int
}

// A target bounds the figures of some rows, or their ratio to another row.
type target struct {
	title  string
	rows   string // the prefix of their names
	over   string // the row to divide by, if any
	units  []string
	lo, hi float64
}

var english = message.NewPrinter(language.English)

func (t table) render(r *results) (string, error) {
	names := r.rows[t.benchmark]
	if len(names) == 0 {
		return "", errors.New("it did not run")
	}
	heading, rows := []string{""}, make([][]string, 0, len(names)+len(t.targets))
	for _, name := range names {
		rows = append(rows, []string{name})
	}
	for _, goal := range t.targets {
		rows = append(rows, []string{"**Target:** " + goal.title + ", " + goal.bounds()})
	}

	for _, col := range t.columns {
		heading = append(heading, col.title)
		figures := map[string]float64{}
		for i, name := range names {
			figure, err := r.figure(t.benchmark, name, col)
			if err != nil {
				return "", err
			}
			figures[name], rows[i] = figure, append(rows[i], format(figure, col.decimals))
		}
		for i, goal := range t.targets {
			verdict, err := goal.judge(col, figures)
			if err != nil {
				return "", err
			}
			rows[len(names)+i] = append(rows[len(names)+i], verdict)
		}
	}
	return page.Table(heading, rows), nil
}

// judge returns the target's cell in a column: the figure that comes nearest to breaking it, and
// whether it does.
func (g target) judge(col column, figures map[string]float64) (string, error) {
	if !slices.Contains(g.units, col.unit) {
		return "", nil
	}
	divisor, decimals := 1.0, col.decimals
	if g.over != "" {
		divisor, decimals = figures[g.over], 2
	}
	var measured []float64
	for name, figure := range figures {
		if strings.HasPrefix(name, g.rows) {
			measured = append(measured, figure/divisor)
		}
	}
	if len(measured) == 0 || divisor == 0 {
		return "", fmt.Errorf("the target %q lacks a row", g.title)
	}

	worst := slices.Max(measured)
	if lowest := slices.Min(measured); lowest-g.lo < g.hi-worst {
		worst = lowest
	}
	if worst < g.lo || worst > g.hi {
		return format(worst, decimals) + " **missed**", nil
	}
	return format(worst, decimals) + " met", nil
}

func (g target) bounds() string {
	switch {
	case g.lo == -unbounded:
		return fmt.Sprint("at most ", g.hi)
	case g.hi == unbounded:
		return fmt.Sprint("at least ", g.lo)
	}
	return fmt.Sprint(g.lo, " to ", g.hi)
}

func format(figure float64, decimals int) string {
	return english.Sprintf(fmt.Sprintf("%%.%df", decimals), figure)
}
