package planning_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/planning/sim"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of the random runs")
	seeds     = flag.Uint64("seeds", 200, "how many random runs to make")
)

// A failure is printed as a transcript, which can go into testdata as it is.
func TestRandomRunsKeepTheRules(t *testing.T) {
	t.Parallel()
	const shards = 4
	for shard := range uint64(shards) {
		t.Run(fmt.Sprint(shard), func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed + shard; seed < *firstSeed+*seeds; seed += shards {
				if script, err := sim.Random(seed); err != nil {
					transcript, shrunk := play("> " + strings.Join(sim.Shrink(script), "\n> "))
					t.Fatalf("-seed %d -seeds 1: %v\n\n%s\n%v", seed, err, transcript, shrunk)
				}
			}
		})
	}
}
