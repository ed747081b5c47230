package placement

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// checkSize refuses a goal with too many instances. Only the fleet can say what
// `replicas: each` comes to.
func (g Goal) checkSize(s *fleet.State, app *fleet.App) error {
	total := 0
	for name, spec := range g.Specs {
		replicas := app.Replicas(name, spec)
		if total += replicas.Count; !replicas.Each {
			continue
		}
		for _, host := range s.Hosts {
			if Eligible(host, spec) {
				total++
			}
		}
	}
	if total > manifest.MaxInstances && g.Kind == events.Apply {
		return protocol.Invalid.Errorf("%s would have %d instances on this fleet, and the limit is %d", app.Name, total, manifest.MaxInstances)
	}
	return nil
}

// checkNeeds refuses a manifest that needs what the fleet cannot give it: Redis,
// or a route that another app has.
func (g Goal) checkNeeds(s *fleet.State, app *fleet.App) error {
	for _, name := range slices.Sorted(maps.Keys(g.Specs)) {
		spec := g.Specs[name]
		if g.Kind == events.Apply && g.covers(name) && spec.Drain.Leases && !s.Meta.Redis.Used {
			return fmt.Errorf("%s has drain.leases, which needs Redis; start the planner and the provisioners, or `drover up`, with --redis URL", name)
		}
		if !g.covers(name) || !spec.Routed() {
			continue
		}
		for port := range fleet.Sorted(spec.Ports) {
			if other := s.Routes[port.Route]; other != nil && other.App != app.Name {
				return fmt.Errorf("the route %s of %s belongs to %s", port.Route, name, path.Join(other.App, other.Resource))
			}
		}
	}
	return nil
}

// CheckUploaded refuses a manifest that still refers to files on its sender's machine.
func CheckUploaded(m *manifest.Manifest) error {
	for _, name := range manifest.DependencyOrder(m.Resources) {
		if path := m.Resources[name].Artifact.Path; path != "" {
			return fmt.Errorf("the artifact of %s is the local path %.200q, which only `drover apply` can upload; in an event, give {url, sha256}", name, path)
		}
		if r := m.Resources[name]; r.Script != nil && r.Artifact.SHA256 == "" {
			return fmt.Errorf("the scripts of %s are local files, which only `drover apply` can upload; in an event, give an artifact that holds them", name)
		}
	}
	return nil
}
