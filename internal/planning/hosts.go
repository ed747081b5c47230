package planning

import (
	"maps"
	"reflect"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// HostReport is word from a host's provisioner.
type HostReport struct {
	Host string
	Info protocol.HostInfo
	// Observed holds what has changed, by instance id.
	Observed map[string]protocol.Observation
	// Forgotten lists the instances that the host no longer reports.
	Forgotten []string
}

func (in HostReport) apply(d *decider) error {
	host := d.Hosts[in.Host]
	if host == nil {
		host = &fleet.Host{Name: in.Host, State: events.Silent}
	}
	d.setHostState(host, events.Online)
	if was := host.Info; !reflect.DeepEqual(was, in.Info) {
		host.Info = in.Info
		d.putHost(host)
		if !maps.Equal(was.Labels, in.Info.Labels) || !slices.Equal(was.Drivers, in.Info.Drivers) {
			d.furnish(host)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(in.Observed)) {
		seen := in.Observed[id]
		if i := host.Instances[id]; i != nil {
			d.observe(i, seen)
		} else {
			d.setStray(host, id, seen.State == events.InstanceRunning)
		}
	}
	for _, id := range in.Forgotten {
		d.setStray(host, id, false)
	}
	return nil
}

// HostSilent says that a host has not been heard from for too long.
type HostSilent struct {
	Host string
}

func (in HostSilent) apply(d *decider) error {
	if host := d.Hosts[in.Host]; host != nil {
		d.setHostState(host, events.Silent)
	}
	return nil
}

// Revoke says that a host's credentials have been taken away.
type Revoke struct {
	Host string
}

func (in Revoke) apply(d *decider) error {
	if host := d.Hosts[in.Host]; host != nil {
		d.setHostState(host, events.Silent)
		host.Revoked = true
		d.Put(host)
	}
	return nil
}

func (d *decider) setHostState(host *fleet.Host, state events.HostState) {
	if host.State == state {
		return
	}
	d.emit(nil, events.HostChanged{Host: host.Name, From: host.State, To: state})
	host.State, host.Since, host.Revoked = state, d.now, false
	d.putHost(host)
	d.countQuorum()
	for _, i := range host.Instances {
		if state == events.Silent && i.Retired() {
			d.noteSilent(i.App, host)
		}
	}
}

// putHost stores a change that may open or close a host to any app.
func (d *decider) putHost(host *fleet.Host) {
	d.Put(host)
	d.stirAll()
}

func (d *decider) setStray(host *fleet.Host, id string, stray bool) {
	switch at, listed := slices.BinarySearch(host.Strays, id); {
	case stray && !listed:
		host.Strays = slices.Insert(host.Strays, at, id)
		d.Put(host)
	case listed && !stray:
		host.Strays = slices.Delete(host.Strays, at, at+1)
		d.Put(host)
	}
}

// furnish gives a new or relabelled host its share of `replicas: each`.
func (d *decider) furnish(host *fleet.Host) {
	for app := range fleet.Sorted(d.Apps) {
		for r := range fleet.Sorted(app.Resources) {
			spec := app.Specs[r.Spec]
			present := func(i *fleet.Instance) bool { return i.Host == host.Name && !i.Retired() }
			if spec == nil || !app.Replicas(r.Name, spec).Each || !eligible(host, spec) || slices.ContainsFunc(r.Instances, present) {
				continue
			}
			switch r.Course {
			case "":
				d.stage(r, spec, host.Name, "", "")
			case fleet.Forward, fleet.Back:
				d.stage(r, spec, host.Name, "", app.Running)
			}
		}
	}
}

// observe notes what a host says of one of its instances.
func (d *decider) observe(i *fleet.Instance, seen protocol.Observation) {
	if reflect.DeepEqual(i.Observed, seen) {
		return
	}
	fetched := i.Staged() && i.Observed.State != events.InstancePrepared && seen.State == events.InstancePrepared
	i.Observed = seen
	d.Put(i)
	d.stir(d.Apps[i.App])
	switch {
	case seen.State == events.InstanceStopped:
		d.recordStop(i)
		d.uncordon(i, "it has stopped")
		d.forget(i)
	case fetched:
		// A fetch that failed and then worked is behind it.
		i.Forgiven = seen.Failures
		d.recordFetch(i)
	}
}
