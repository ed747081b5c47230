package planning

import (
	"fmt"
	"strconv"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// stage makes an instance, which its host prepares and does not start.
func (d *decider) stage(r *fleet.Resource, spec *fleet.Spec, host, replaces, release string) *fleet.Instance {
	serial := d.NextSerial(d.now)
	i := &fleet.Instance{
		ID:  fmt.Sprintf("%.48s-%s", r.Name, strconv.FormatInt(serial, 36)),
		App: r.App, Resource: r.Name, Host: host, Serial: serial, Spec: spec.ID,
		Release: release, Replaces: replaces,
		Observed: protocol.Observation{State: events.InstancePending},
	}
	d.Stage(i, d.now)
	return i
}

// start tells a staged instance to run.
func (d *decider) start(i *fleet.Instance) {
	app, spec := d.Apps[i.App], d.SpecOf(i)
	if i.Inputs = inputsOf(app, spec); spec.Remote() {
		d.claim(i)
	}
	i.GPUs, i.Peers = d.HostOf(i).FreeGPUs(spec.GPUs), peersOf(d.State, spec, nil)
	d.Start(i, d.now)
	if spec.Kind == manifest.Job {
		d.BeginRun(i)
	}
	if spec.Stateful() {
		if app.Homes == nil {
			app.Homes = map[string][]string{}
		}
		lodge(app.Homes, i.Resource, spec, i.Host)
		d.Put(app)
	}
	if old := d.Instances[i.Replaces]; old != nil && old.Yielding() {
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
	i.Spec, i.Release = spec.ID, release
	d.Reuse(i, d.now)
}

// renew retires an instance and stages a twin in its place.
func (d *decider) renew(i *fleet.Instance) {
	res, next := d.ResourceOf(i), d.Successor(i)
	if res.Spec != "" && (next == nil || !next.Admitted()) {
		twin := d.stage(res, d.SpecOf(i), i.Host, i.ID, i.Release)
		twin.Surplus, twin.Canary, twin.Purpose = i.Surplus, i.Canary, fleet.Refill
		d.Admit(twin)
		if d.Incumbent(i) != nil {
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
	case i == nil || i.Retired() && !i.Yielding():
	case i.Staged():
		d.forget(i)
	default:
		d.Retire(i, release, d.now)
	}
}

// forget deletes the record of an instance that has no process.
func (d *decider) forget(i *fleet.Instance) {
	if d.SpecOf(i).Kind == manifest.Job && !i.Staged() {
		d.EndRun(i, d.now)
	}
	d.Delete(i)
	if spec := d.SpecOf(i); len(spec.FixedPorts()) == 0 && spec.Needs() == (fleet.Capacity{}) {
		return
	}
	// Another app may be waiting for its ports or its room.
	for _, neighbour := range d.HostOf(i).Instances {
		d.stir(d.Apps[neighbour.App])
	}
}
