package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/bench/figure"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/test/rig"
)

// BenchmarkLargeManifest times the commands that read a manifest, on the largest
// that is allowed and on a tenth of it.
func BenchmarkLargeManifest(b *testing.B) {
	sizes := []int{2000, 200}
	fleets := map[int]*rig.Fleet{}
	for _, size := range sizes {
		f := rig.Up(b, 3)
		f.Write("drover.yaml", manifestOf(size))
		// With no replicas there is a release to compare with, and nothing to run.
		f.Run(0, "apply", "--var", "app=deployed", "--var", "tag=v0", "--var", "replicas=0")
		fleets[size] = f
	}

	measure := func(name string, check func(p *rig.Process, size int) bool, args ...string) {
		samples := map[int][]float64{}
		for range 2 * *rounds {
			for _, size := range sizes {
				began := time.Now()
				p := fleets[size].Run(0, args...)
				samples[size] = append(samples[size], milliseconds(time.Since(began)))
				if !check(p, size) {
					b.Fatalf("%s has not dealt with %d resources", p, size)
				}
			}
		}
		fig := figure.New(name, "ms")
		large, small := fig.Add("2,000 resources", samples[2000]), fig.Add("200 resources", samples[200])
		fig.AtMost("at most 12× the time of 200", large.Median/small.Median, 12)
		record(b, fig)
	}
	measure("Validate a manifest", func(p *rig.Process, size int) bool {
		return strings.Contains(p.Stdout(), fmt.Sprint(size, " resources"))
	}, "validate")
	measure("Plan a first release", func(p *rig.Process, size int) bool {
		return len(rig.JSON[planning.Plan](p).New) == size
	}, "plan", "--json")
	measure("Plan a change to every resource", func(p *rig.Process, size int) bool {
		return len(rig.JSON[planning.Plan](p).Changed) == size
	}, "plan", "--json", "--var", "app=deployed")
}

// manifestOf returns a manifest of services that depend on each other as a tree.
func manifestOf(resources int) string {
	var m strings.Builder
	m.WriteString("app: ${var.app}\nvars: {app: fresh, tag: v1, replicas: 2}\nresources:\n")
	for n := range resources {
		fmt.Fprintf(&m, `  web-%[1]d:
    command: [puppet, serve, "${var.tag}"]
    env: {SHARD: %[1]d, LOG_LEVEL: info}
    replicas: ${var.replicas}
    ports:
      http:
        route: ${var.app}.example.com/%[1]d
        checks:
          - http: {path: /health}
`, n)
		if n > 0 {
			fmt.Fprintf(&m, "    depends_on: [web-%d]\n", n/10)
		}
	}
	return m.String()
}
