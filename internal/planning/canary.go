package planning

import (
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// gateFor returns the gate that a roll has to pass, or nil. Canaries are for a
// new config that takes the place of one that has served; any other new
// instance only bakes, and a rollback waits for nothing.
func gateFor(s *fleet.State, r roll, kind events.ReleaseKind) *fleet.Gate {
	if r.spec == nil || r.spec.Kind != manifest.Service || kind == events.Rollback {
		return nil
	}
	supplants := slices.ContainsFunc(r.stage, func(place slot) bool {
		return place.replaces != nil && place.replaces.Served() && s.SpecOf(place.replaces).Hash != r.spec.Hash
	}) || slices.ContainsFunc(r.keep, func(i *fleet.Instance) bool { return i.Canary })
	rollout := r.spec.Rollout
	gate := fleet.Gate{Canaries: rollout.Canary, Manual: rollout.Promote == manifest.PromoteManual}
	switch {
	case supplants && (gate != fleet.Gate{} || rollout.Bake > 0):
		return &gate
	case len(r.stage) > 0 && rollout.Bake > 0:
		return &fleet.Gate{}
	}
	return nil
}

// canaries returns the instances that stand for a resource's wanted config.
func canaries(s *fleet.State, res *fleet.Resource) []*fleet.Instance {
	wanted := s.Apps[res.App].Specs[res.Spec]
	return slices.DeleteFunc(slices.Clone(res.Instances), func(i *fleet.Instance) bool {
		return !i.Canary || s.Away(i.Host) || s.SpecOf(i).Hash != wanted.Hash
	})
}

// gated reports whether a staged instance has to wait for promotion. One that
// replaces an earlier release's canary never does.
func (d *decider) gated(res *fleet.Resource, i *fleet.Instance, canaries int) bool {
	old := d.Incumbent(i)
	return res.Gate != nil && res.Gate.Canaries > 0 && canaries >= res.Gate.Canaries && !i.Admitted() && (old == nil || !old.Canary)
}

// bake holds a resource at its gate, and reports whether it is still there.
func (r *round) bake(res *fleet.Resource, spec *fleet.Spec, underWay bool) bool {
	gate := res.Gate
	if gate == nil {
		return false
	}
	baking := !underWay && slices.ContainsFunc(canaries(r.State, res), func(i *fleet.Instance) bool { return i.Ready() })
	if baking == gate.BakingSince.IsZero() {
		if gate.BakingSince = never; baking {
			gate.BakingSince = r.now
		}
		r.Put(res)
	}
	switch until := gate.BakingSince.Add(spec.Rollout.Bake.Std()); {
	case !baking:
		return false
	case !r.past(r.app, until):
		r.wait("%s to bake for %s, until %s", res.Name, spec.Rollout.Bake.Std(), until.Format(time.RFC3339))
	case gate.Manual:
		r.wait("the canaries of %s to be promoted with `drover promote %s`", res.Name, r.release.ID)
	default:
		r.promote(res, r.release, "it stayed healthy")
	}
	return true
}

func (d *decider) promote(res *fleet.Resource, release *fleet.Release, why string) {
	d.emitAction(release, events.Action{
		Name: "promote/" + res.Name, Description: "promote " + res.Name + ": " + why, Status: events.ActionPassed,
		StartedAt: res.Gate.BakingSince, Details: events.Details{Step: events.StepPromote, Resource: res.Name},
	})
	d.ungate(res)
}

// ungate takes away a resource's gate, and makes ordinary instances of its canaries.
func (d *decider) ungate(res *fleet.Resource) {
	if res.Gate != nil {
		res.Gate = nil
		d.Put(res)
	}
	for _, i := range res.Instances {
		if i.Canary {
			i.Canary = false
			d.Put(i)
		}
	}
}

// abandonGate closes the books on a resource whose canaries could not be judged,
// as releases pass over their hosts. What needed a promotion is given up, so that
// it neither rolls later with nobody watching nor counts as good.
func (r *round) abandonGate(res *fleet.Resource) {
	if res.Gate == nil {
		r.ungate(res)
		return
	}
	for _, i := range res.Instances {
		if i.Canary && r.Away(i.Host) {
			r.stalls[stall{res.Name, r.HostOf(i).Away()}] = true
		}
	}
	if res.Gate.Canaries > 0 || res.Gate.Manual {
		r.halt(res, r.release)
	}
	r.ungate(res)
}

// revertCanaries puts the last good config back where it was never promoted.
func (d *decider) revertCanaries(res *fleet.Resource, release *fleet.Release) {
	good := lastGoodService(d.State, res)
	for _, i := range slices.Clone(res.Instances) {
		switch old := d.Instances[i.Replaces]; {
		case !i.Canary || good == nil || d.SpecOf(i).Hash == good.Hash:
		case d.Successor(i) != nil, irreversible(d.State, i):
		case i.Ready() && i.Replaces == "" && release.Phase == fleet.RollingBack && d.hasRoomFor(res, good):
			// The last good config may need its place too, which the rollback's plan decides.
		case !i.Ready() || i.Replaces == "":
			d.withdraw(res, i, release)
		case old != nil && d.SpecOf(old).Hash == good.Hash && d.Reusable(old):
			d.reuse(old, good, i.ID, release.ID)
		case d.volumeKept(good, i):
			d.retire(i, release.ID)
		default:
			d.stage(res, good, i.Host, i.ID, release.ID)
		}
	}
	d.ungate(res)
}

// hasRoomFor reports whether spec wants all of the places that a resource has now.
func (d *decider) hasRoomFor(res *fleet.Resource, spec *fleet.Spec) bool {
	replicas := d.Apps[res.App].Replicas(res.Name, spec)
	return replicas.Each || d.places(res) <= replicas.Count
}

// Promote lets a release go on past the canaries that are in service.
type Promote struct {
	Release string
}

func (in Promote) apply(d *decider) error {
	release, err := d.release(in.Release)
	if err != nil {
		return err
	}
	if release.Status.Ended() {
		return protocol.Conflict.Errorf("release %s has ended already: %s", release.ID, release.Status)
	}
	app, promoted := d.Apps[release.App], false
	for res := range fleet.Sorted(app.Resources) {
		if app.Running == release.ID && res.Gate != nil && !res.Gate.BakingSince.IsZero() {
			d.promote(res, release, "an operator ordered it")
			promoted = true
		}
	}
	if !promoted {
		return protocol.Conflict.Errorf("release %s has no healthy canaries that wait for promotion; it is waiting for %s", release.ID, list(release.WaitingFor))
	}
	d.stir(app)
	return nil
}
