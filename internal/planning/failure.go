package planning

import (
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// maxReason bounds the reason of a release.
const maxReason = 16 << 10

// fail answers the failure of an instance that the running release watches.
func (r *round) fail(res *fleet.Resource, i *fleet.Instance, step events.Step, cause string) {
	r.record(r.release.ID, i, step, cause)
	reason := res.Name + " failed on " + i.Host + ": " + cause
	if res.Course == fleet.Back {
		// There is nowhere further back to go, so nothing can loop.
		r.blame("going back, " + reason)
		r.halt(res, r.release)
		return
	}
	r.blame(reason)
	// A job is never stopped, and an instance that refused new checks is sound.
	if i.Staged() || step != events.StepRun && step != events.StepUpdate {
		r.withdraw(res, i, r.release)
	}
	r.answerFailure(res)
}

// answerFailure does what the manifest's on_failure says.
func (r *round) answerFailure(res *fleet.Resource) {
	if r.app.Revisions[r.release.Goal].Rollout.OnFailure == manifest.Keep {
		r.keep(res)
	} else {
		r.rollBack()
	}
}

func (r *round) blame(reason string) {
	if r.release.Reason != "" {
		reason = r.release.Reason + "; " + reason
	}
	r.release.Reason = plain.Clip(reason, maxReason)
	r.Put(r.release)
}

// withdraw retires a new instance. If the one that it replaced has gone, the
// last good spec is staged in its place.
func (d *decider) withdraw(res *fleet.Resource, i *fleet.Instance, release *fleet.Release) {
	if irreversible(d.State, i) {
		return
	}
	if good := lastGoodService(d.State, res); good != nil && i.Replaces != "" && d.Vacant(i) && !d.volumeKept(good, i) {
		after := i.ID
		if i.Staged() {
			after = i.Replaces
		}
		back := d.stage(res, good, i.Host, after, release.ID)
		back.Purpose = fleet.Refill
		d.Admit(back)
	}
	d.retire(i, release.ID)
}

// lastGoodService returns a resource's last good spec, if that is a service's.
func lastGoodService(s *fleet.State, res *fleet.Resource) *fleet.Spec {
	app := s.Apps[res.App]
	if good := app.Fallback(res); good != nil && good.Kind == manifest.Service {
		return good
	}
	return nil
}

// rollBack turns the whole release round, towards each resource's last good.
func (r *round) rollBack() {
	r.release.Phase, r.release.LeftOut = fleet.RollingBack, nil
	r.Put(r.release)
	back := goal{kind: events.Rollback, specs: specsOf(r.app, r.app.LastGood()), scope: fleet.Scope{Hosts: r.release.Scope.Hosts}}
	for name, res := range r.app.Resources {
		if spec := r.app.Fallback(res); spec != nil {
			back.specs[name] = spec
		}
	}
	for res := range fleet.Sorted(r.app.Resources) {
		switch {
		case res.Course == "":
		case back.ignores(r.app.Specs[res.Spec], back.specs[res.Name]):
			r.halt(res, r.release)
			res.Course = ""
		case r.shielded(res, back):
			r.blame(res.Name + " is left as it is, since it is protected and was not named with --only")
			r.halt(res, r.release)
		case slices.ContainsFunc(res.Instances, func(i *fleet.Instance) bool { return irreversible(r.State, i) }):
			r.blame(res.Name + " is left as it is, since its last good config has no update script")
			r.halt(res, r.release)
		default:
			r.retreat(res)
			back.scope.Only = append(back.scope.Only, res.Name)
		}
	}
	placer := newPlacer(r.State, r.app, back)
	for _, name := range back.scope.Only {
		res := r.app.Resources[name]
		whole, err := placer.place(res, back.specs[name])
		if err != nil {
			r.blame("going back, " + name + " cannot be placed: " + err.Error())
			r.halt(res, r.release)
			continue
		}
		part, all := whole.within(r.State, back.scope.Hosts)
		if !all && part.spec == nil {
			part.spec = r.app.Specs[res.Spec]
		}
		r.enact(r.app, r.release, part, fleet.Back)
	}
}

// shielded reports whether going back would take away an instance that has served,
// of a protected resource that the release did not name.
func (r *round) shielded(res *fleet.Resource, back goal) bool {
	asked, good := goal{scope: r.release.Scope}, back.specs[res.Name]
	guarded := func(i *fleet.Instance) bool {
		return i.Ready() && asked.barred(res.Name, r.app.Specs[res.Spec], r.SpecOf(i))
	}
	if !slices.ContainsFunc(res.Instances, guarded) {
		return false
	}
	back.scope.Only = []string{res.Name}
	whole, err := newPlacer(r.State, r.app, back).place(res, good)
	part, _ := whole.within(r.State, back.scope.Hosts)
	return err != nil || slices.ContainsFunc(part.disturbed(), guarded)
}

// keep halts the failed resource with its old instances, and skips what depends
// on it. The rest of the release goes on.
func (r *round) keep(failed *fleet.Resource) {
	lost := map[string]bool{failed.Name: true}
	for _, res := range inOrder(r.app, r.dependencies) {
		spec := r.app.Specs[res.Spec]
		if spec == nil {
			continue
		}
		if at := slices.IndexFunc(spec.DependsOn, func(name string) bool { return lost[name] }); at >= 0 {
			lost[res.Name] = true
			if res.Course == fleet.Forward && slices.ContainsFunc(res.Instances, (*fleet.Instance).Pending) {
				r.recordSkip(r.release, res, "it depends on "+spec.DependsOn[at]+", which was not released")
				r.retreat(res)
			}
		}
	}
	r.retreat(failed)
}

// retreat ends the swaps that a resource has under way, in favour of the old.
func (r *round) retreat(res *fleet.Resource) {
	for _, i := range slices.Clone(res.Instances) {
		if i.Release == r.release.ID && i.Pending() && (i.Staged() || r.SpecOf(i).Kind == manifest.Service) && !r.restores(i) {
			r.withdraw(res, i, r.release)
		}
	}
	r.revertCanaries(res, r.release)
	r.revert(res)
	res.Course = fleet.Back
}

// restores reports whether i was staged to fill a place with the last good spec.
func (r *round) restores(i *fleet.Instance) bool {
	return r.SpecOf(i) == r.app.Fallback(r.ResourceOf(i)) && i.Admitted() && r.Incumbent(i) == nil
}

// halt ends a release's work on a resource and leaves it where it is. A swap
// that has stopped its old instance goes on, since it cannot be undone.
func (d *decider) halt(res *fleet.Resource, release *fleet.Release) {
	for _, i := range slices.Clone(res.Instances) {
		if i.Release != release.ID || !i.Pending() {
			continue
		}
		if !d.Vacant(i) || i.Staged() && i.Replaces == "" {
			d.retire(i, release.ID)
		}
	}
	d.revertCanaries(res, release)
	d.revert(res)
	res.Course = fleet.Halted
}

// revert makes a resource's last good spec the wanted one again, and gives its
// settings back to the instances that share its config.
func (d *decider) revert(res *fleet.Resource) {
	app := d.Apps[res.App]
	good := app.Fallback(res)
	for _, i := range res.Instances {
		if i.Retired() && !i.Yielding() {
			continue
		}
		if good != nil && d.SpecOf(i).Hash == good.Hash {
			i.Spec = good.ID
		}
		i.Surplus, i.Trial = false, ""
		d.Put(i)
	}
	switch wanted := func(i *fleet.Instance) bool { return !i.Retired() }; {
	case good != nil:
		d.SetSpec(res, good)
	case !res.EverSucceeded() && !slices.ContainsFunc(res.Instances, wanted):
		d.SetSpec(res, nil)
	}
	d.Put(res)
}
