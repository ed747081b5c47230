package figure

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASeriesSumsUpItsSamples(t *testing.T) {
	var samples []float64
	for n := 200; n > 0; n-- {
		samples = append(samples, float64(n))
	}
	want := Series{Subject: "Drover", Samples: 200, Min: 1, Median: 100.5, P99: 198, Max: 200}
	if got := New("Delay", "ms").Add("Drover", samples); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestARunReplacesOnlyItsOwnFigures(t *testing.T) {
	dir := t.TempDir()
	results, page := filepath.Join(dir, "figures.json"), filepath.Join(dir, "page.md")
	must(t, os.WriteFile(page, []byte("Before.\n\n| Figure | Subject | Old |\n|---|\n\nAfter.\n\n| Another |\n"), 0o600))

	rate := func(ours float64) *Figure {
		f := New("Rate", "1/s")
		f.AtLeast("twice the peer", f.Add("Drover", []float64{ours}).Median/f.Add("A & B", []float64{12345, 12500}).Median, 2)
		return f
	}
	cut := New("Cut", "streams")
	cut.AtMost("none", cut.Add("Drover", []float64{0}).Max, 0)
	_, err := Save(results, []*Figure{rate(50000), cut})
	must(t, err)
	all, err := Save(results, []*Figure{rate(20000)})
	must(t, err)
	must(t, Publish(page, all))

	text, err := os.ReadFile(page)
	must(t, err)
	if want := `Before.

| Figure | Subject | Median | Range | Samples | Target |
|---|---|--:|--:|--:|---|
| Rate (1/s) | Drover | 20,000 | 20,000 to 20,000 | 1 | twice the peer: **missed** (1.61) |
|  | A & B | 12,400 | 12,300 to 12,500 | 2 |  |
| Cut (streams) | Drover | 0 | 0 to 0 | 1 | none: met (0) |

After.

| Another |
`; string(text) != want {
		t.Errorf("the page is:\n%s", text)
	}

	drawn, err := os.ReadFile(filepath.Join(dir, "page.svg"))
	must(t, err)
	var svg struct {
		Labels []string `xml:"g>g>text"`
	}
	must(t, xml.Unmarshal(drawn, &svg))
	if got := strings.Join(svg.Labels, "; "); got != "Drover; 20,000; A & B; 12,400" {
		t.Errorf("the chart says %q", got)
	}
}
