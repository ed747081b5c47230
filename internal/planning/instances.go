package planning

import (
	"fmt"
	"strconv"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// stage makes an instance, which its host prepares and does not start.
func (d *decider) stage(r *fleet.Resource, spec *fleet.Spec, host, replaces, release string) *fleet.Instance {
	serial := d.serial()
	i := &fleet.Instance{
		ID:  fmt.Sprintf("%.48s-%s", r.Name, strconv.FormatInt(serial, 36)),
		App: r.App, Resource: r.Name, Host: host, Serial: serial, Spec: spec.ID,
		Release: release, Replaces: replaces, Want: protocol.WantPrepare, StagedAt: d.now,
		Observed: protocol.Observation{State: events.InstancePending},
	}
	d.Put(i)
	return i
}

// start tells a staged instance to run.
func (d *decider) start(i *fleet.Instance) {
	if !i.Begun() {
		i.BegunAt = d.now
	}
	app, spec := d.Apps[i.App], d.SpecOf(i)
	if i.Inputs = inputsOf(app, spec); spec.Remote() {
		d.claim(i)
	}
	i.Want, i.StartedAt = protocol.WantRun, d.now
	i.GPUs, i.Peers = d.HostOf(i).FreeGPUs(spec.GPUs), peersOf(d.State, spec, nil)
	d.Put(i)
	if spec.Stateful() {
		if app.Homes == nil {
			app.Homes = map[string][]string{}
		}
		lodge(app.Homes, i.Resource, spec, i.Host)
		d.Put(app)
	}
	if old := d.Instances[i.Replaces]; old != nil && old.Yielding {
		d.retire(old, i.Release)
	}
}

// reuse brings a draining instance back in the place of another, as if it had
// just been started.
func (d *decider) reuse(i *fleet.Instance, spec *fleet.Spec, replaces, release string) {
	d.recall(i)
	if i.Replaces = replaces; replaces == i.ID {
		i.Replaces = ""
	}
	i.Spec, i.Release, i.Ready, i.Forgiven = spec.ID, release, false, i.Observed.Failures
	i.BegunAt, i.StartedAt = d.now, d.now
}

// renew retires an instance and stages a twin in its place.
func (d *decider) renew(i *fleet.Instance) {
	res, next := d.Apps[i.App].Resources[i.Resource], successor(d.State, i)
	if res.Spec != "" && (next == nil || !next.Begun()) {
		twin := d.stage(res, d.SpecOf(i), i.Host, i.ID, i.Release)
		twin.BegunAt, twin.Surplus, twin.Canary, twin.Restores = d.now, i.Surplus, i.Canary, true
		if incumbent(d.State, i) != nil {
			twin.Replaces = i.Replaces
		}
		if next != nil {
			next.Replaces = twin.ID
			d.Put(next)
		}
	}
	d.retire(i, "")
}

// retire takes an instance, which may be nil, out of service for good on behalf
// of a release.
func (d *decider) retire(i *fleet.Instance, release string) {
	switch {
	case i == nil || i.Retired() && !i.Yielding:
	case i.Staged():
		d.forget(i)
	case i.Yielding:
		i.Yielding = false
		d.Put(i)
	default:
		i.Want, i.RetiredAt, i.RetiredBy = protocol.WantDrain, d.now, release
		i.Surplus, i.Canary, i.Trial = false, false, ""
		d.shut(i)
		d.Put(i)
	}
}

// forget deletes the record of an instance that has no process.
func (d *decider) forget(i *fleet.Instance) {
	d.Delete(i)
	if spec := d.SpecOf(i); len(spec.FixedPorts()) == 0 && spec.Needs() == (fleet.Capacity{}) {
		return
	}
	// Another app may be waiting for its ports or its room.
	for _, neighbour := range d.HostOf(i).Instances {
		d.stir(d.Apps[neighbour.App])
	}
}

// incumbent returns the instance that i is to replace, if that is still wanted.
// One that is ready has done its replacing, even if a rollback brings the other back.
func incumbent(s *fleet.State, i *fleet.Instance) *fleet.Instance {
	if i.Ready || i.Replaces == "" {
		return nil
	}
	if old := s.Instances[i.Replaces]; old != nil && !old.Retired() {
		return old
	}
	return nil
}

// yields reports whether a retired instance would return to service if its
// successor were given up.
func yields(i *fleet.Instance) bool { return i != nil && i.Yielding && recallable(i) }

// vacant reports whether giving i up would leave its place empty.
func vacant(s *fleet.State, i *fleet.Instance) bool {
	return incumbent(s, i) == nil && !yields(s.Instances[i.Replaces])
}

// successor returns the pending instance that is to replace i, or nil.
func successor(s *fleet.State, i *fleet.Instance) *fleet.Instance {
	for _, next := range s.Apps[i.App].Resources[i.Resource].Instances {
		if next.Replaces == i.ID && next.Pending() {
			return next
		}
	}
	return nil
}

// trouble returns what has gone wrong with an instance, or "".
func trouble(i *fleet.Instance) string {
	switch seen := i.Observed; {
	case seen.Failures > i.Forgiven, seen.State == events.InstanceFailed:
		return seen.Error
	case seen.Verdict.Health == events.Unhealthy && seen.Verdict.Run == seen.Run:
		return seen.Verdict.Reason
	}
	return ""
}

// broken reports whether an instance has failed without ever having served, or
// for good. The next release replaces it even if its config is the same.
func broken(i *fleet.Instance) bool {
	return !i.Ready && trouble(i) != "" || i.Observed.State == events.InstanceFailed || i.Observed.Remote.Missing
}
