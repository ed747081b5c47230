package planning

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
)

// checkNeeds refuses a manifest that needs what the fleet cannot give it: Redis,
// or a route that another app has.
func (g goal) checkNeeds(s *fleet.State, app *fleet.App) error {
	for _, name := range slices.Sorted(maps.Keys(g.specs)) {
		spec := g.specs[name]
		if g.kind == events.Apply && g.covers(name) && spec.Drain.Leases && !s.Meta.Redis.Used {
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
