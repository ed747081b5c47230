package figure

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
)

//go:embed chart.svg
var chartText string

var chartTemplate = template.Must(template.New("chart").Parse(chartText))

// The chart's measures, in pixels.
const (
	columnWidth = 500
	barStart    = 215
	barRoom     = 210
	rowHeight   = 19
	margin      = 16
)

type chart struct {
	Width, Height int
	Panels        []panel
}

// A panel shows one figure, on a scale of its own that begins at zero.
type panel struct {
	X, Y  int
	Title string
	Bars  []bar
}

// A bar is as long as its series' median, with a line across its range.
type bar struct {
	X, Y              int
	Length, Low, High int
	Subject, Value    string
	Ours              bool
}

// Chart draws the figures that compare something, as SVG.
func Chart(w io.Writer, figures []*Figure) error {
	bottoms := []int{margin, margin}
	var c chart
	for _, f := range figures {
		if len(f.Series) < 2 {
			continue
		}
		column := slices.Index(bottoms, slices.Min(bottoms))
		c.Panels = append(c.Panels, panel{X: margin + column*columnWidth, Y: bottoms[column] + margin, Title: f.Title(), Bars: f.bars()})
		bottoms[column] += (len(f.Series)+1)*rowHeight + margin
	}
	c.Width, c.Height = len(bottoms)*columnWidth+2*margin, slices.Max(bottoms)+margin
	return chartTemplate.Execute(w, c)
}

func (f *Figure) bars() (bars []bar) {
	var longest float64
	for _, s := range f.Series {
		longest = max(longest, s.Max)
	}
	scale := func(value float64) int {
		if value == 0 {
			return 0
		}
		return max(1, int(barRoom*value/longest))
	}
	for n, s := range f.Series {
		bars = append(bars, bar{
			X: barStart, Y: (n + 1) * rowHeight, Length: scale(s.Median), Low: scale(s.Min), High: scale(s.Max),
			Subject: s.Subject, Value: number(s.Median), Ours: n == 0,
		})
	}
	return bars
}
