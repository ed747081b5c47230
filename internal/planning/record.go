package planning

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// inventoryPart is how many instances fit one event with room to spare.
const inventoryPart = 500

// announce says where a release stands and what it is waiting for.
func (d *decider) announce(release *fleet.Release, waits ...string) {
	release.WaitingFor = waits
	d.Put(release)
	d.emit(release, events.ReleaseChanged{
		Release: release.ID, App: release.App, Kind: release.Kind, Version: release.Version, Source: release.Source, Target: release.Target,
		Status: release.Status, WaitingFor: append([]string{}, waits...), StartedAt: release.StartedAt,
		Rehearsal: release.Rehearsal.Public(),
	})
}

// takeInventory lists the app's instances that have been told to run.
func (d *decider) takeInventory(app *fleet.App, release *fleet.Release, moment events.Moment) {
	var all []events.Instance
	for _, i := range app.Instances() {
		if !i.Staged() {
			all = append(all, d.Describe(i))
		}
	}
	for part := range slices.Chunk(all, inventoryPart) {
		d.emit(release, events.InventoryTaken{App: release.App, Moment: moment, Instances: part})
	}
}

// record adds an action on an instance to a release that is running. The action
// failed if there is a cause.
func (d *decider) record(releaseID string, i *fleet.Instance, step events.Step, cause string) {
	if app := d.Apps[i.App]; releaseID != "" && releaseID == app.Running {
		d.emitAction(app.Releases[releaseID], d.action(i, step, cause))
	}
}

// recordFetch records a fetch, if there was anything to fetch.
func (d *decider) recordFetch(i *fleet.Instance) {
	if d.SpecOf(i).Artifact != (manifest.Artifact{}) {
		d.record(i.Release, i, events.StepFetch, "")
	}
}

// recordLate adds an action to the release that retired an instance, even if
// that release is over, and to a later one that is waiting for its place.
func (d *decider) recordLate(i *fleet.Instance, action events.Action) {
	app := d.Apps[i.App]
	if release := app.Releases[i.RetiredBy]; release != nil {
		d.emitAction(release, action)
	}
	if app.Running == "" || app.Running == i.RetiredBy {
		return
	}
	if next := d.Successor(i); next != nil && next.Release == app.Running {
		d.emitAction(app.Releases[app.Running], action)
	}
}

func (d *decider) recordStop(i *fleet.Instance) {
	action := d.action(i, events.StepStop, "")
	if i.Drain != nil {
		action.StartedAt = cmp.Or(i.Drain.EndedAt, i.Drain.Since)
	}
	if i.Observed.Killed {
		action.Description += "; it outlasted its grace and was killed"
	}
	d.recordLate(i, action)
}

func (d *decider) recordSkip(release *fleet.Release, res *fleet.Resource, reason string) {
	d.emitAction(release, events.Action{
		Name: "roll/" + res.Name, Description: "roll " + res.Name + ": " + reason, Status: events.ActionSkipped,
		StartedAt: d.now, Details: events.Details{Step: events.StepRoll, Resource: res.Name},
	})
}

func (d *decider) action(i *fleet.Instance, step events.Step, cause string) events.Action {
	began := map[events.Step]time.Time{
		events.StepFetch: i.StagedAt, events.StepUpdate: i.TrialSince, events.StepDrain: i.RetiredAt,
		events.StepForce: d.now, events.StepReopen: d.now,
	}[step]
	action := events.Action{
		Name: fmt.Sprintf("%s/%s", step, i.ID), Description: fmt.Sprintf("%s %s", step, i),
		Status: events.ActionPassed, StartedAt: cmp.Or(began, i.StartedAt, i.StagedAt),
		Details: events.Details{Step: step, Resource: i.Resource, Instance: i.ID, Host: i.Host},
	}
	if version := d.SpecOf(i).Version; version != "" {
		action.Description += fmt.Sprintf(" (%.80s)", version)
	}
	if step == events.StepUpdate {
		// A rollback tries the same instance a second time.
		action.Name += "/" + i.Spec[:8]
	}
	seen := i.Observed
	if step == events.StepRun {
		action.Details.ExitCode = seen.ExitCode
	}
	if cause != "" {
		action.Status, action.Error = events.ActionFailed, cause
		action.Details.ExitCode, action.Details.Logs, action.Details.Probe = seen.ExitCode, seen.Logs, seen.Verdict.Refused
		if seen.Verdict.Health == events.Unhealthy && seen.Verdict.Reason != seen.Error {
			action.Details.Probe = seen.Verdict.Reason
		}
	}
	if spec := d.SpecOf(i); spec.Remote() {
		describeRemote(&action, i, spec)
	}
	return action
}

func (d *decider) emitAction(release *fleet.Release, action events.Action) {
	action.EndedAt = d.now
	action.DurationSeconds = d.now.Sub(action.StartedAt).Round(time.Millisecond).Seconds()
	d.emit(release, events.ActionFinished{App: release.App, Action: action})
}
