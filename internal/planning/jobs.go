package planning

import (
	"fmt"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// runJob starts a job once no earlier run of it is left.
func (r *round) runJob(res *fleet.Resource, i *fleet.Instance) {
	switch earlier := r.earlierRun(res, i); {
	case earlier == nil:
		r.swap(i)
	case r.Blocked(earlier):
		r.waitOn(i, "%s", blockedAdvice(earlier))
	default:
		r.waitOn(i, "job %s to finish before %s runs", earlier, i.ID)
	}
}

// earlierRun returns the run of the job that i has to wait for, or nil.
func (r *round) earlierRun(res *fleet.Resource, i *fleet.Instance) *fleet.Instance {
	for _, other := range res.Instances {
		if other != i && !other.Staged() && r.SpecOf(other).Kind == manifest.Job {
			return other
		}
	}
	return nil
}

func (r *round) judgeJob(res *fleet.Resource, i *fleet.Instance) {
	awaited := i
	if earlier := r.earlierRun(res, i); earlier != nil && i.Staged() {
		awaited = earlier
	}
	switch {
	case i.Staged() && res.Succeeded(r.SpecOf(i).Hash):
		r.forget(i) // It ran elsewhere while this one waited.
	case i.Observed.State == events.InstanceExited:
		r.record(i.Release, i, events.StepRun, "")
		r.forget(i)
	case i.Observed.State == events.InstanceFailed:
		if r.watches(i) {
			r.fail(res, i, events.StepRun, i.Observed.Error)
		} else if release := r.app.Releases[i.Release]; release != nil {
			// Its record is about to go, and with it the only word of the cause.
			r.emitAction(release, r.action(i, events.StepRun, i.Observed.Error))
		}
		r.forget(i)
	case !r.watches(i):
		if i.Staged() && r.Away(i.Host) {
			r.moveJob(res, i)
		}
	case i.Staged() && i.Trouble() != "":
		r.fail(res, i, events.StepFetch, i.Trouble())
	case i.Staged() && missingOutput(r.app, r.SpecOf(i)) != "":
		r.fail(res, i, events.StepRoll, missingOutput(r.app, r.SpecOf(i)))
	case r.Blocked(awaited) && r.past(r.app, awaited.StartedAt.Add(r.SpecOf(awaited).Timeout.Std())):
		r.fail(res, i, events.StepRun, "it ran out of time waiting for "+blockedAdvice(awaited))
	case i.Staged() && r.Away(i.Host):
		r.moveJob(res, i)
	}
}

// moveJob stages a job again on a host that can run it now, if there is one.
func (d *decider) moveJob(res *fleet.Resource, i *fleet.Instance) {
	if d.SpecOf(i).Stateful() {
		return
	}
	var scope fleet.Scope
	if release := d.Apps[i.App].Releases[i.Release]; release != nil {
		scope = release.Scope
	}
	for host := range fleet.Sorted(d.Hosts) {
		inScope := len(scope.Hosts) == 0 || slices.Contains(scope.Hosts, host.Name)
		if inScope && !d.Away(host.Name) && eligible(host, d.SpecOf(i)) {
			d.stage(res, d.SpecOf(i), host.Name, "", i.Release)
			d.forget(i)
			return
		}
	}
}

// missedJob returns a job that spec depends on and that has neither succeeded nor
// a run to come, or "".
func missedJob(app *fleet.App, spec *fleet.Spec) string {
	for _, name := range spec.DependsOn {
		res := app.Resources[name]
		if res == nil || len(res.Instances) > 0 {
			continue
		}
		if job := app.Specs[res.Spec]; job != nil && job.Kind == manifest.Job && !res.Succeeded(job.Hash) {
			return name
		}
	}
	return ""
}

func blockedAdvice(i *fleet.Instance) string {
	if i.Claim.Mark != "" {
		return fmt.Sprintf("word of %s, which is blocked because %s; %s", i, i.Observed.Remote.Reason, resolveAdvice(i))
	}
	return fmt.Sprintf("word of job %s, which is blocked because nobody knows how it ended; settle it with `drover resolve %s --as succeeded|failed|retry`", i, i.ID)
}

// Resolve settles a blocked instance on an operator's word.
type Resolve struct {
	Instance string
	Outcome  protocol.Outcome
	// ID is that of a remote thing that exists.
	ID string
}

func (in Resolve) apply(d *decider) error {
	i, err := d.instance(in.Instance)
	switch {
	case err != nil:
		return err
	case d.SpecOf(i).Remote():
		return d.resolveRemote(i, in)
	case !d.Blocked(i):
		return protocol.Conflict.Errorf("%s is %s, and only a blocked job needs resolving", i.ID, i.Observed.State)
	}
	app := d.Apps[i.App]
	switch in.Outcome {
	case protocol.OutcomeSucceeded:
		i.Observed = protocol.Observation{State: events.InstanceExited}
		d.Put(i)
	case protocol.OutcomeFailed:
		i.Observed = protocol.Observation{State: events.InstanceFailed, Error: "an operator resolved it as failed"}
		d.Put(i)
	case protocol.OutcomeRetry:
		// A successor that is staged already is the retry.
		if res := app.Resources[i.Resource]; !slices.ContainsFunc(res.Instances, (*fleet.Instance).Staged) {
			d.stage(res, d.SpecOf(i), i.Host, "", i.Release)
		}
		d.forget(i)
	default:
		return protocol.Invalid.Errorf("%.80q is not an outcome; use succeeded, failed or retry", in.Outcome)
	}
	// Act on it before the host can report the job as blocked once more.
	d.stir(app)
	d.reconcile()
	return nil
}
