// Package bench measures Drover beside its peers and floors. `make bench` runs
// it, and docs/benchmarks.md gives the method.
//
// A benchmark here takes its own samples, so each is run once (-benchtime 1x).
// It fails if its subjects do not do their work, and never for a missed target.
package bench

import (
	"flag"
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/drover-fleet/drover/bench/figure"
	"github.com/drover-fleet/drover/test/rig"
)

var (
	rounds  = flag.Int("rounds", 3, "how many samples to take of a figure that is slow to measure")
	results = flag.String("results", "", "a JSON `file` to add the figures to")
	page    = flag.String("page", "", "a Markdown `file` whose table and chart are to show all the results")
)

// figures is what this run has measured.
var figures []*figure.Figure

func TestMain(m *testing.M) {
	flag.Parse()
	// There are no tests here, so `make test` need not wait for a build.
	if flag.Lookup("test.bench").Value.String() == "" {
		return
	}
	rig.Main(m)
	fmt.Print("\n", figure.Table(figures))
	if err := keep(); err != nil {
		log.Fatal(err)
	}
}

func keep() error {
	if *results == "" {
		return nil
	}
	all, err := figure.Save(*results, figures)
	if err != nil || *page == "" {
		return err
	}
	return figure.Publish(*page, all)
}

// record adds a finished figure to the results, unless a subject has failed at its work.
func record(b *testing.B, f *figure.Figure) {
	b.Helper()
	if b.Failed() {
		return
	}
	b.ReportMetric(0, "ns/op") // That is the time of the whole benchmark.
	for _, s := range f.Series {
		b.Logf("%s, %s: %.4g %s (%.4g to %.4g, p99 %.4g, %d samples)", f.Name, s.Subject, s.Median, f.Unit, s.Min, s.Max, s.P99, s.Samples)
	}
	for _, t := range f.Targets {
		b.Logf("%s, %s: %.3g, met: %t", f.Name, t.Claim, t.Value, t.Met)
	}
	figures = append(figures, f)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
