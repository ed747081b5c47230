package placement

import (
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// The functions of this file place one instance at a time, outside any plan.

// InPlaceOf returns the slot for an instance that follows i on its host, and so
// inherits its volumes, its ports and its room.
func InPlaceOf(i *fleet.Instance) Slot { return Slot{host: i.Host} }

// On returns the slot for one more instance of a resource on a given host, if that
// can have one. Room and ports that others still hold are waited for.
func On(s *fleet.State, res *fleet.Resource, spec *fleet.Spec, host string) (Slot, bool) {
	there := func(i *fleet.Instance) bool { return i.Host == host && !i.Retired() }
	single := s.Apps[res.App].Replicas(res.Name, spec).Each || spec.Solitary()
	return Slot{host: host}, Eligible(s.Hosts[host], spec) && (!single || !slices.ContainsFunc(res.Instances, there))
}

// A Finder gives further instances of a resource the best hosts that can take them now.
type Finder struct{ spread *spread }

// NewFinder returns a finder among the named hosts, or among all if there are none.
func NewFinder(s *fleet.State, res *fleet.Resource, spec *fleet.Spec, among []string) *Finder {
	g := Goal{Kind: events.Apply, Specs: map[string]*fleet.Spec{res.Name: spec}, Scope: fleet.Scope{Only: []string{res.Name}}}
	spread := NewPlacer(s, s.Apps[res.App], g).newSpread(res, spec)
	for _, i := range res.Instances {
		if _, candidate := spread.count[i.Host]; candidate && !i.Retired() && s.Successor(i) == nil {
			spread.occupy(i.Host)
		}
	}
	spread.hosts = slices.DeleteFunc(spread.hosts, func(h *fleet.Host) bool {
		return s.Away(h.Name) || len(among) > 0 && !slices.Contains(among, h.Name)
	})
	return &Finder{spread}
}

// Next takes the slot for one more instance, if there is any.
func (f *Finder) Next() (Slot, bool) {
	host := f.spread.next(nil)
	return Slot{host: host}, host != ""
}

// VolumeKept reports whether spec cannot take i's place, because another instance
// of the resource stays on that host and writes the same volume.
func VolumeKept(s *fleet.State, spec *fleet.Spec, i *fleet.Instance) bool {
	return slices.ContainsFunc(s.ResourceOf(i).Instances, func(other *fleet.Instance) bool {
		stays := other != i && other.Host == i.Host && !other.Retired() && s.Successor(other) == nil
		return stays && (!other.Staged() || other.Spec == spec.ID) && takesOver(spec, s.SpecOf(other))
	})
}

// WhyPinned says why an instance cannot move to another host by itself, or "".
func WhyPinned(s *fleet.State, i *fleet.Instance) string {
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
