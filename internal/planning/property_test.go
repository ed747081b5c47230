package planning_test

import (
	"flag"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/drover-fleet/drover/internal/planning/sim"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of the random runs")
	seeds     = flag.Uint64("seeds", 200, "how many random runs to make")
	restores  = flag.Uint64("restores", 40, "how many random runs to make with a stale backup")
	failures  = flag.Int64("failures", 1, "how many kinds of failure to stop at, where 0 makes every run")
)

// A failure is printed as a transcript, which can go into testdata as it is.
func TestRandomRunsKeepTheRules(t *testing.T) { trySeeds(t, sim.Random, *seeds) }

func TestRandomRestoresKeepTheRules(t *testing.T) { trySeeds(t, sim.RandomRestore, *restores) }

func trySeeds(t *testing.T, random func(uint64) sim.Run, seeds uint64) {
	t.Parallel()
	var (
		taken                                   atomic.Uint64
		clean, kinds, commands, steps, releases atomic.Int64
		cores                                   sync.WaitGroup
		told                                    sync.Map
	)
	failed := make([]bool, seeds)
	for range runtime.GOMAXPROCS(0) {
		cores.Go(func() {
			for n := taken.Add(1); n <= seeds && (*failures == 0 || kinds.Load() < *failures); n = taken.Add(1) {
				seed := *firstSeed + n - 1
				run := random(seed)
				commands.Add(int64(len(run.Script)))
				steps.Add(int64(run.Steps))
				releases.Add(int64(run.Releases))
				if failed[n-1] = run.Err != nil; run.Err == nil {
					clean.Add(1)
					continue
				}
				if _, again := told.LoadOrStore(run.Kind(), true); again {
					t.Errorf("seed %d: %v", seed, run.Err)
					continue
				}
				kinds.Add(1)
				transcript, shrunk := play("> " + strings.Join(run.Shrink(), "\n> "))
				t.Errorf("seed %d: %v\n\n%s\n%v", seed, run.Err, transcript, shrunk)
			}
		})
	}
	cores.Wait()
	t.Logf("%d of %d runs kept the rules, through %d commands, %d releases and %d steps of the planner",
		clean.Load(), seeds, commands.Load(), releases.Load(), steps.Load())
	if t.Failed() {
		t.Logf("these seeds fail: %v", seedsOf(failed))
	}
}

func seedsOf(failed []bool) (seeds []uint64) {
	for n := range failed {
		if failed[n] {
			seeds = append(seeds, *firstSeed+uint64(n))
		}
	}
	return seeds
}

func TestASeedReplays(t *testing.T) {
	t.Parallel()
	for seed := uint64(1); seed <= 5; seed++ {
		first, second := sim.Random(seed), sim.Random(seed)
		if !slices.Equal(first.Script, second.Script) || first.Steps != second.Steps {
			t.Errorf("seed %d took %d steps and then %d, of:\n%q\n%q", seed, first.Steps, second.Steps, first.Script, second.Script)
		}
	}
}
