package rehearsal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/draft"
	"github.com/drover-fleet/drover/internal/planning/lifecycle"
	"github.com/drover-fleet/drover/internal/planning/rollout"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
)

// The pause between sweeps doubles from the first of these to the last.
const (
	firstSweepPause = 250 * time.Millisecond
	lastSweepPause  = 5 * time.Minute
)

// destroy has the rehearsal's copies removed, and waits for that until its time is
// up. The verdict then rests on a sweep that is no older than the deadline.
func (r *rehearsal) destroy() {
	if r.release.Reason == "" && r.deployment.Status == events.Running {
		r.await(r.deployment.WaitingFor...)
		return
	}
	beginRemoval(r.Draft, r.temporary)
	deadline := r.Since.Add(r.CleanupTimeout)
	late, settled := r.Past(r.temporary, deadline), true
	for _, app := range r.remains() {
		due := r.Since
		if late {
			due = deadline
		}
		// With a clock that was set back, no answer would be recent enough.
		if app.Copy.Survey == 0 && app.Copy.SweptAt.Before(due) && !r.Now.Before(due) {
			survey(r.Draft, app)
		}
		settled = settled && late && app.Copy.Survey == 0 && !app.Copy.SweptAt.Before(deadline)
	}
	description := "destroy " + strings.Join(r.Copies, ", ")
	switch {
	case !settled:
		r.await(r.holdups()...)
	case r.hasLeftovers():
		r.finishAction(description, fmt.Sprintf("it was not done within %s, and the fleet keeps trying", r.CleanupTimeout))
	default:
		r.finishAction(description, "")
	}
}

// holdups says what a destroy is waiting for.
func (r *rehearsal) holdups() (waits []string) {
	for _, app := range r.remains() {
		for _, i := range app.Instances() {
			waits = append(waits, lifecycle.Awaited(r.State, i))
		}
		for _, leftover := range app.Copy.Left {
			if leftover.Kind != "instance" {
				waits = append(waits, "the removal of what is left: "+leftover.String())
			}
		}
	}
	if len(waits) == 0 {
		return []string{"the hosts to say that nothing is left"}
	}
	return waits[:min(len(waits), plain.MaxListed)]
}

// takeFinal compares what is there now with the baseline. The real app may have
// had releases of its own meanwhile, so only what is left of a copy is a failure.
func (r *rehearsal) takeFinal() {
	if left := r.leftovers(); r.hasLeftovers() {
		for _, app := range r.remains() {
			r.TakeInventory(app, r.release, events.Final)
		}
		r.finishAction(r.title(), "left behind: "+Summarize(left), left...)
		return
	}
	now := r.app.Instances()
	kept := len(slices.DeleteFunc(slices.Clone(now), func(i *fleet.Instance) bool { return i.Serial > r.Baseline.Serial }))
	description := r.title() + ": nothing is left"
	switch gone, added := r.Baseline.Instances-kept, len(now)-kept; {
	case r.Baseline == fleet.Tally{}:
	case gone+added == 0:
		description += ", and " + r.app.Name + " is as it was"
	default:
		description += fmt.Sprintf("; apart from the rehearsal, %s has lost %s and gained %d", r.app.Name, plain.Count(gone, "instance"), added)
	}
	r.finishAction(description, "")
}

// gone reports whether nothing is left of the named copy.
func gone(s *fleet.State, name string) bool {
	app := s.Apps[name]
	return app == nil || app.Copy == nil || app.Copy.Stage == fleet.Gone
}

// remains returns those of the rehearsal's copies that are not known to be gone.
func (r *rehearsal) remains() (apps []*fleet.App) {
	for _, name := range r.Copies {
		if !gone(r.State, name) {
			apps = append(apps, r.Apps[name])
		}
	}
	return apps
}

func (r *rehearsal) hasLeftovers() bool { return len(r.remains()) > 0 }

func (r *rehearsal) leftovers() (left []events.Leftover) {
	for _, app := range r.remains() {
		left = append(left, LeftoversOf(r.State, app)...)
	}
	return left[:min(len(left), maxLeft)]
}

// LeftoversOf returns a copy's instances, and what else its hosts last found.
func LeftoversOf(s *fleet.State, app *fleet.App) (left []events.Leftover) {
	for _, i := range app.Instances() {
		reason := "waiting for " + lifecycle.Awaited(s, i)
		if s.Silent(i.Host) {
			reason = "its host is silent"
		} else if i.Observed.Error != "" {
			reason += "; its last failure: " + i.Observed.Error
		}
		leftover := events.Leftover{Kind: "instance", Name: i.ID, Host: i.Host, Reason: plain.Clip(reason, maxLeftReason)}
		if i.Claim.Mark != "" {
			// This is what an operator can look for in the provider's own tools.
			leftover.Kind, leftover.Name = "remote", cmp.Or(i.Observed.Remote.Outputs["id"], i.Claim.Mark)
		}
		left = append(left, leftover)
	}
	for _, leftover := range app.Copy.Left {
		// Until the last instance has gone, what hosts said of instances is behind.
		if leftover.Kind != "instance" || app.Copy.Stage != fleet.Stopping {
			left = append(left, leftover)
		}
	}
	return left
}

// Summarize names the first few leftovers.
func Summarize(left []events.Leftover) string {
	var lines []string
	for _, leftover := range left {
		lines = append(lines, leftover.String())
	}
	return bounded(lines)
}

// noteHosts remembers where a copy has started instances, whose records will go.
func noteHosts(s *fleet.State, app *fleet.App) {
	for _, i := range app.Instances() {
		if _, noted := slices.BinarySearch(app.Copy.Hosts, i.Host); !noted && !i.Staged() {
			app.Copy.Hosts = Include(app.Copy.Hosts, i.Host)
			s.Put(app)
		}
	}
}

// beginRemoval removes a copy's resources. Its instances then drain and stop in the order
// of their dependencies, as in any destroy.
func beginRemoval(d *draft.Draft, app *fleet.App) {
	c := app.Copy
	if c.Stage != "" {
		return
	}
	c.Stage, c.Survey, c.SweptAt = fleet.Stopping, 0, d.Now
	d.Put(app)
	if trial := app.Releases[c.Run]; !trial.Status.Ended() {
		rollout.Interrupt(d, app, trial, "its rehearsal is over", nil)
	}
	for res := range fleet.Sorted(app.Resources) {
		d.SetSpec(res, nil)
		for _, i := range res.Instances {
			i.RetiredBy = c.Run
			d.Put(i)
		}
	}
}

// sweep has the hosts of a copy that is being removed swept until they say that nothing is left,
// whether or not its rehearsal is still waiting for that.
func sweep(d *draft.Draft, app *fleet.App) {
	c := app.Copy
	switch {
	case c.Stage == "", c.Stage == fleet.Gone:
	case c.Stage == fleet.Stopping && len(app.Resources) == 0:
		c.Stage, c.Sweeps, c.Left = fleet.Sweeping, 0, nil
		survey(d, app)
	case c.Survey == 0 && d.Past(app, c.SweptAt.Add(min(firstSweepPause<<min(c.Sweeps, 16), lastSweepPause))):
		survey(d, app)
	}
}

// DeleteGone deletes the records of the copies that are gone and have no rehearsal.
func DeleteGone(s *fleet.State) {
	for _, app := range s.Apps {
		if app.Copy == nil || app.Copy.Stage != fleet.Gone || s.RehearsalOf(app.Copy) != nil {
			continue
		}
		s.DeleteApp(app)
	}
}

// Discard has a rehearsal's copy removed, however far the backup says that had come.
func Discard(d *draft.Draft, app *fleet.App) {
	beginRemoval(d, app)
	app.Copy.Stage, app.Copy.Survey = fleet.Stopping, 0
	d.Put(app)
	for res := range fleet.Sorted(app.Resources) {
		d.SetSpec(res, nil)
	}
}
