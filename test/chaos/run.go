package chaos

import (
	"fmt"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/redisdb"
	"github.com/drover-fleet/drover/test/rig"
	"github.com/drover-fleet/drover/test/stage"
)

// tick is how often a run looks for what is due.
const tick = 20 * time.Millisecond

// Endure releases under load and under the plan's faults. It then leaves the fleet to
// mend itself, and fails the test for anything that was lost or is left over.
func (f *Fleet) Endure(plan Plan) Figures {
	f.t.Helper()
	figures := Figures{Plan: plan, Harms: map[Harm]int{}}
	shop, mill := f.Deploy()
	if plan.Longest > redisdb.LeaseTTL {
		f.Cue(stage.Slog)
	}
	finishLoad := f.Load()
	pipelines := []*pipeline{
		{fleet: f, app: mill, tag: func(n int) string { return fmt.Sprint("v", n+1) }},
		{fleet: f, app: shop, tag: func(n int) string {
			f.Write("dist/tag", fmt.Sprint(n))
			if n%5 == 2 {
				return badTag
			}
			return fmt.Sprint("v", n+1)
		}},
	}

	began := time.Now()
	f.suffer(plan, pipelines, &figures)
	figures.Lasted = time.Since(began)
	var accepted []string
	for _, p := range pipelines {
		p.collect()
		p.catchUp()
		accepted = append(accepted, p.accepted...)
		figures.Applies += p.applies
	}
	f.AwaitCalm()
	figures.Settled = time.Since(began) - figures.Lasted

	// That a release goes through with no help shows that nothing is wedged.
	f.release("last", shop, mill)
	f.checkPlacement(f.AwaitCalm(), "last")
	finishLoad(&figures)
	f.checkReleases(accepted, &figures)

	for _, app := range []string{"shop", "mill"} {
		f.Run(0, "destroy", app, "--yes", "--detach")
	}
	rig.Await(f.t, "every instance to stop", func() bool { return len(f.AwaitCalm().Instances) == 0 })
	f.awaitNoOrphans()
	f.checkJournal(&figures)
	f.countRecoveries(&figures)
	return figures
}

// suffer inflicts and heals each fault in its time, and keeps the releases coming.
func (f *Fleet) suffer(plan Plan, pipelines []*pipeline, figures *Figures) {
	type wound struct {
		Fault
		heal func()
	}
	var open []wound
	for now, faults := time.Duration(0), plan.deal(f.Parts); len(faults)+len(open) > 0; {
		began := time.Now()
		open = slices.DeleteFunc(open, func(w wound) bool {
			if w.end() < now {
				w.heal()
				for _, p := range pipelines {
					if w.Role == Store {
						p.interrupted, p.mending = true, false
					}
				}
			}
			return w.end() < now
		})
		for _, p := range pipelines {
			p.tend()
		}
		if len(faults) > 0 && faults[0].At <= now {
			now = faults[0].At // It gets its full time, however late it begins.
			f.t.Logf("%s %s", time.Now().Format("15:04:05.000"), faults[0])
			figures.Harms[faults[0].Harm]++
			open, faults = append(open, wound{faults[0], f.Inflict(faults[0])}), faults[1:]
		}
		time.Sleep(tick)
		// A machine that stalls holds the plan up, and skips none of it.
		now += min(time.Since(began), 10*tick)
	}
}
