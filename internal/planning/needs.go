package planning

import (
	"fmt"
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// checkNeeds refuses a manifest that needs what the fleet cannot give it: Redis,
// or a route that another app has.
func (g goal) checkNeeds(s *fleet.State, app *fleet.App) error {
	var taken map[manifest.Route]string
	for _, name := range slices.Sorted(maps.Keys(g.specs)) {
		spec := g.specs[name]
		if g.kind == events.Apply && g.covers(name) && spec.Drain.Leases && !s.Meta.Redis.Used {
			return fmt.Errorf("%s has drain.leases, which needs Redis; start the planner and the provisioners, or `drover up`, with --redis URL", name)
		}
		if !g.covers(name) || !spec.Routed() {
			continue
		}
		if taken == nil {
			taken = routesBeside(s, app)
		}
		for port := range fleet.Sorted(spec.Ports) {
			if other := taken[port.Route]; other != "" {
				return fmt.Errorf("the route %s of %s belongs to %s", port.Route, name, other)
			}
		}
	}
	return nil
}

// routesBeside says which resource of another app has each route.
func routesBeside(s *fleet.State, app *fleet.App) map[manifest.Route]string {
	taken := map[manifest.Route]string{}
	for i := range fleet.Sorted(s.Instances) {
		if i.App == app.Name || i.Retired() {
			continue
		}
		for _, port := range s.SpecOf(i).Ports {
			if port.Route != "" {
				taken[port.Route] = i.App + "/" + i.Resource
			}
		}
	}
	return taken
}
