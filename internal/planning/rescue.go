package planning

import (
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// rescue moves a resource's instances off the hosts that are leaving the fleet or
// have been silent for too long. A release that has the resource goes first.
func (r *round) rescue(res *fleet.Resource) {
	if res.Course != "" || res.Spec == "" {
		return
	}
	var refuges *spread
	for _, i := range slices.Clone(res.Instances) {
		host, old := r.HostOf(i), r.Incumbent(i)
		switch {
		case r.Instances[i.ID] == nil, i.Retired():
		case i.Purpose == fleet.Rescue && i.Staged() && old != nil && !r.stranded(r.HostOf(old)):
			r.forget(i) // The host came back in time.
		case !r.stranded(host), old != nil, anchor(r.State, i) != "":
		case r.app.Replicas(res.Name, r.app.Specs[res.Spec]).Each:
			if host.Leaving {
				r.retire(r.Successor(i), "")
				r.retire(i, "")
			}
		default:
			if refuges == nil {
				refuges = refugesOf(r.State, res)
			}
			r.relocate(res, i, refuges)
		}
	}
}

// stranded reports whether a host's instances should be elsewhere. When most hosts
// are silent the fault is more likely the planner's own, and nothing is moved. A
// held host, such as one that is rebooting, is somebody's to bring back. What a
// backup places on a stale one may have been moved long ago.
func (r *round) stranded(host *fleet.Host) bool {
	if host.Leaving {
		return true
	}
	if host.State != events.Silent || host.Held() || host.Stale || r.Meta.ReplaceAfter == 0 || r.Meta.QuorumSince.IsZero() {
		return false
	}
	since := host.Since
	if r.Meta.QuorumSince.After(since) {
		since = r.Meta.QuorumSince
	}
	return r.past(r.app, since.Add(r.Meta.ReplaceAfter))
}

// countQuorum notes whether at least half of the hosts are heard from.
func (d *decider) countQuorum() {
	online := 0
	for _, host := range d.Hosts {
		if host.State == events.Online {
			online++
		}
	}
	if quorum := 2*online >= len(d.Hosts) && (online > 0 || !d.Meta.Recovering); quorum == d.Meta.QuorumSince.IsZero() {
		if d.Meta.QuorumSince = never; quorum {
			d.Meta.QuorumSince = d.now
		}
		d.Put(d.Meta)
	}
}

// anchor says why an instance cannot move to another host by itself, or "".
func anchor(s *fleet.State, i *fleet.Instance) string {
	switch spec := s.SpecOf(i); {
	case spec.Kind == manifest.Job:
		return "it is a job"
	case spec.Remote():
		return "only that host can tell what it has made"
	case spec.Stateful():
		return "it has volumes there"
	case spec.Protected:
		return "it is protected"
	case len(spec.FixedPorts()) > 0 && addressed(s.Apps[i.App], i.Resource):
		return "other resources have its address"
	}
	return ""
}

// refugesOf returns the spread in which one more of a resource's instances is placed.
func refugesOf(s *fleet.State, res *fleet.Resource) *spread {
	app := s.Apps[res.App]
	spec := app.Specs[res.Spec]
	g := goal{kind: events.Apply, specs: map[string]*fleet.Spec{res.Name: spec}, scope: fleet.Scope{Only: []string{res.Name}}}
	refuges := newPlacer(s, app, g).newSpread(res, spec)
	for _, i := range res.Instances {
		if _, candidate := refuges.count[i.Host]; candidate && !i.Retired() && s.Successor(i) == nil {
			refuges.occupy(i.Host)
		}
	}
	refuges.hosts = slices.DeleteFunc(refuges.hosts, func(h *fleet.Host) bool { return s.Away(h.Name) })
	return refuges
}

// relocate stages an instance elsewhere in the place of i, if there is room.
func (r *round) relocate(res *fleet.Resource, i *fleet.Instance, refuges *spread) {
	next := r.Successor(i)
	if next != nil && !r.stranded(r.HostOf(next)) {
		return
	}
	host := refuges.next(nil)
	if host == "" {
		return
	}
	r.retire(next, "")
	moved := r.stage(res, refuges.spec, host, i.ID, "")
	if moved.Purpose = fleet.Rescue; i.Staged() {
		moved.Replaces = i.Replaces
		r.forget(i)
	}
}
