// Package figure holds what the benchmarks measure, and writes it as JSON, a
// Markdown table and a chart.
package figure

import (
	"math"
	"slices"
	"time"
)

// A Figure is one quantity, measured for Drover and for what stands beside it.
type Figure struct {
	Name string `json:"name"`
	Unit string `json:"unit"`
	// Series begins with Drover's own.
	Series   []Series  `json:"series"`
	Targets  []Target  `json:"targets,omitempty"`
	Measured time.Time `json:"measured"`
}

// A Series sums up the samples of one subject.
type Series struct {
	Subject string  `json:"subject"`
	Samples int     `json:"samples"`
	Min     float64 `json:"min"`
	Median  float64 `json:"median"`
	P99     float64 `json:"p99"`
	Max     float64 `json:"max"`
}

// A Target is a claim about a figure, with the value that decides it.
type Target struct {
	Claim string  `json:"claim"`
	Value float64 `json:"value"`
	Met   bool    `json:"met"`
}

// New returns a figure with no series yet.
func New(name, unit string) *Figure {
	return &Figure{Name: name, Unit: unit, Measured: time.Now().UTC().Truncate(time.Second)}
}

// Add sums up a subject's samples, of which there is at least one.
func (f *Figure) Add(subject string, samples []float64) Series {
	sorted := slices.Sorted(slices.Values(samples))
	n := len(sorted)
	s := Series{
		Subject: subject,
		Samples: n,
		Min:     sorted[0],
		Median:  (sorted[(n-1)/2] + sorted[n/2]) / 2,
		P99:     sorted[int(math.Ceil(0.99*float64(n)))-1],
		Max:     sorted[n-1],
	}
	f.Series = append(f.Series, s)
	return s
}

// AtMost notes the claim that value does not exceed limit.
func (f *Figure) AtMost(claim string, value, limit float64) {
	f.Targets = append(f.Targets, Target{claim, value, value <= limit})
}

// AtLeast notes the claim that value reaches floor.
func (f *Figure) AtLeast(claim string, value, floor float64) {
	f.Targets = append(f.Targets, Target{claim, value, value >= floor})
}
