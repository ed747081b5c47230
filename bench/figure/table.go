package figure

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Table returns the figures as a Markdown table, with a row for each series.
func Table(figures []*Figure) string {
	var table strings.Builder
	table.WriteString("| Figure | Subject | Median | Range | Samples | Target |\n|---|---|--:|--:|--:|---|\n")
	for _, f := range figures {
		name, targets := f.Title(), f.verdicts()
		for _, s := range f.Series {
			fmt.Fprintf(&table, "| %s | %s | %s | %s to %s | %d | %s |\n", name, s.Subject, number(s.Median), number(s.Min), number(s.Max), s.Samples, targets)
			name, targets = "", ""
		}
	}
	return table.String()
}

// Title is the figure's name and unit.
func (f *Figure) Title() string { return f.Name + " (" + f.Unit + ")" }

func (f *Figure) verdicts() string {
	var all []string
	for _, t := range f.Targets {
		verdict := "**missed**"
		if t.Met {
			verdict = "met"
		}
		all = append(all, fmt.Sprintf("%s: %s (%s)", t.Claim, verdict, number(t.Value)))
	}
	return strings.Join(all, "; ")
}

// number keeps three significant digits, which is more than a second run repeats.
func number(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // It has just been formatted.
	if math.Abs(rounded) >= 1000 {
		return humanize.Commaf(rounded)
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
