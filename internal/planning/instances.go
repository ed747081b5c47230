package planning

import (
	"fmt"
	"strconv"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/events"
)

// stage makes an instance, which its host prepares and does not start.
func (d *decider) stage(r *fleet.Resource, spec *fleet.Spec, host, replaces, release string) *fleet.Instance {
	serial := d.serial()
	i := &fleet.Instance{
		ID:  fmt.Sprintf("%.48s-%s", r.Name, strconv.FormatInt(serial, 36)),
		App: r.App, Resource: r.Name, Host: host, Serial: serial, Spec: spec.ID,
		Release: release, Replaces: replaces, Want: wire.WantPrepare, StagedAt: d.now,
		Observed: wire.Observation{State: events.InstancePending},
	}
	d.Put(i)
	return i
}

// start tells a staged instance to run.
func (d *decider) start(i *fleet.Instance) {
	if !i.Begun() {
		i.BegunAt = d.now
	}
	i.Want, i.StartedAt = wire.WantRun, d.now
	d.Put(i)
}

// retire takes an instance out of service on behalf of a release. It does
// nothing to one that is nil or on its way out already.
func (d *decider) retire(i *fleet.Instance, release string) {
	switch {
	case i == nil || i.Retired():
	case i.Staged():
		d.forget(i)
	default:
		i.Want, i.RetiredAt, i.RetiredBy = wire.WantStop, d.now, release
		i.Surplus, i.Trial = false, ""
		d.Put(i)
	}
}

// forget deletes the record of an instance that has no process.
func (d *decider) forget(i *fleet.Instance) {
	d.Delete(i)
	if len(d.SpecOf(i).FixedPorts()) == 0 {
		return
	}
	// Another app may be waiting for its ports.
	for _, neighbour := range d.Hosts[i.Host].Instances {
		d.stir(d.Apps[neighbour.App])
	}
}

// incumbent returns the instance that i is to replace, if that is still wanted.
func incumbent(s *fleet.State, i *fleet.Instance) *fleet.Instance {
	if old := s.Instances[i.Replaces]; old != nil && !old.Retired() {
		return old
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
	return !i.Ready && trouble(i) != "" || i.Observed.State == events.InstanceFailed
}

// label names an instance in a message.
func label(i *fleet.Instance) string { return i.ID + " on " + i.Host }
