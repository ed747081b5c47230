package test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/test/rig"
)

const (
	// warmUp is how long a soak takes to fill all that has a cap.
	warmUp = 20 * time.Minute
	// tolerance is by how much a mean may rise from one stretch to the next.
	tolerance = 0.1
	// tableRows is how many stretches the table shows.
	tableRows = 6
	mib       = 1 << 20
)

// A gauge is something that a fleet uses. One with a slack is judged, and may rise
// by that much whatever its size.
type gauge struct {
	name  string
	read  func(metrics string) float64
	slack float64
}

// usage is the record of what `drover up` has used.
type usage struct {
	t       *testing.T
	fleet   *rig.Fleet
	gauges  []gauge
	samples []sample
}

type sample struct {
	at     time.Duration
	values []float64
}

func newUsage(t *testing.T, f *rig.Fleet) *usage {
	metric := func(name string, unit float64) func(string) float64 {
		series := regexp.MustCompile(`(?m)^` + name + `(?:\{.*\})? (\S+)$`)
		return func(metrics string) (sum float64) {
			found := series.FindAllStringSubmatch(metrics, -1)
			if found == nil {
				t.Fatalf("there is no metric %s", name)
			}
			for _, match := range found {
				value, err := strconv.ParseFloat(match[1], 64)
				rig.Check(t, err)
				sum += value / unit
			}
			return sum
		}
	}
	disk := func(folder string) func(string) float64 {
		return func(string) float64 { return diskUse(filepath.Join(f.Dir, ".drover", folder)) / mib }
	}
	const streams = "nats/jetstream/DROVER/streams/"
	return &usage{t: t, fleet: f, gauges: []gauge{
		{"releases", metric("drover_releases_total", 1), 0},
		{"CPU s", metric("process_cpu_seconds_total", 1), 0},
		{"RSS MiB", metric("process_resident_memory_bytes", mib), 1},
		{"heap MiB", metric("go_memstats_heap_inuse_bytes", mib), 1},
		{"goroutines", metric("go_goroutines", 1), 5},
		{"open files", metric("process_open_fds", 1), 5},
		{"processes", func(string) float64 { return float64(len(f.Residents())) }, 2},
		{"series", func(metrics string) float64 { return float64(strings.Count(metrics, "\ndrover_")) }, 1},
		{"disk MiB", disk(""), 1},
		{"events", disk(streams + "DROVER_EVENTS"), 0},
		{"state", disk(streams + "DROVER_STATE"), 0},
		{"uploads", disk(streams + "OBJ_DROVER_ARTIFACTS"), 0},
		{"reports", disk(streams + "OBJ_DROVER_REPORTS"), 0},
		{"report files", disk("reports"), 0.1},
		{"hosts' files", disk("hosts"), 0.1},
	}}
}

// diskUse counts a block for each entry, so that empty files and folders show too.
func diskUse(dir string) (bytes float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, _ error) error {
		if info != nil { // Files come and go during the walk.
			bytes += float64(max(info.Size(), 4096))
		}
		return nil
	})
	return bytes
}

func (u *usage) sample(at time.Duration) {
	_, metrics := scrape(u.t, u.fleet.Setting("DROVER_API"), u.fleet.Setting("DROVER_TOKEN"))
	s := sample{at: at}
	for _, g := range u.gauges {
		s.values = append(s.values, g.read(metrics))
	}
	if len(u.samples) == 0 {
		u.t.Log(u.heading())
	}
	if len(u.samples) == 0 || at/time.Minute > u.samples[len(u.samples)-1].at/time.Minute {
		u.t.Log(u.row(s))
	}
	u.samples = append(u.samples, s)
}

// mean returns the means of samples, at the time of the last.
func (u *usage) mean(samples []sample) sample {
	mean := sample{at: samples[len(samples)-1].at, values: make([]float64, len(u.gauges))}
	for _, s := range samples {
		for n, value := range s.values {
			mean.values[n] += value / float64(len(samples))
		}
	}
	return mean
}

func (u *usage) heading() string {
	heading := "minute"
	for _, g := range u.gauges {
		heading += fmt.Sprintf("  %6s", g.name)
	}
	return heading
}

func (u *usage) row(s sample) string {
	row := fmt.Sprintf("%6.0f", s.at.Minutes())
	for n, g := range u.gauges {
		row += fmt.Sprintf("  %*.1f", max(len(g.name), 6), s.values[n])
	}
	return row
}

// judge prints the table, and compares the two halves of the time after the warm-up.
// It goes by means, since heaps and streams are compacted only now and then.
func (u *usage) judge() {
	table := []string{"Means since the row before:", u.heading()}
	for stretch := range slices.Chunk(u.samples, (len(u.samples)+tableRows-1)/tableRows) {
		table = append(table, u.row(u.mean(stretch)))
	}
	u.t.Log(strings.Join(append(table, "At the end:", u.row(u.samples[len(u.samples)-1])), "\n"))
	if u.samples[len(u.samples)-1].at < 2*warmUp {
		u.t.Logf("Growth is judged only in a run of %s or more.", 2*warmUp)
		return
	}
	warm := u.samples[slices.IndexFunc(u.samples, func(s sample) bool { return s.at >= warmUp }):]
	before, after := u.mean(warm[:len(warm)/2]), u.mean(warm[len(warm)/2:])
	u.t.Logf("The halves after the warm-up:\n%s\n%s\n%s", u.heading(), u.row(before), u.row(after))
	for n, g := range u.gauges {
		if was, is := before.values[n], after.values[n]; g.slack > 0 && is-was > max(g.slack, was*tolerance) {
			u.t.Errorf("%s grew from %.1f to %.1f", g.name, was, is)
		}
	}
}
