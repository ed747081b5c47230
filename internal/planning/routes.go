package planning

import (
	"cmp"
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A claim is a resource's spec that has a route.
type claim struct {
	res  *fleet.Resource
	spec *fleet.Spec
}

// claimsOf returns, for each route of an app's wanted specs, the resource that is to
// have it. If two want it, as after --only, that is the one that has it now.
func claimsOf(app *fleet.App) map[manifest.Route]claim {
	claims := map[manifest.Route]claim{}
	for res := range fleet.Sorted(app.Resources) {
		spec := app.Specs[res.Spec]
		if spec == nil || res.Course == fleet.Removing {
			continue
		}
		for _, port := range spec.Ports {
			if record := app.Routes[port.Route]; port.Route != "" && (claims[port.Route].res == nil || record != nil && record.Resource == res.Name) {
				claims[port.Route] = claim{res, spec}
			}
		}
	}
	return claims
}

// route brings the records of an app's routes up to date.
func (d *decider) route(app *fleet.App) {
	claims := claimsOf(app)
	// An instance that was left behind by a release, or found by a recovery, keeps its routes.
	inUse := map[manifest.Route]claim{}
	for res := range fleet.Sorted(app.Resources) {
		for _, spec := range d.specsInUse(res) {
			for _, port := range spec.Ports {
				if port.Route != "" {
					inUse[port.Route] = claim{res, spec}
				}
			}
		}
	}
	routes := slices.Concat(slices.Collect(maps.Keys(app.Routes)), slices.Collect(maps.Keys(claims)), slices.Collect(maps.Keys(inUse)))
	slices.Sort(routes)
	for _, route := range slices.Compact(routes) {
		record := d.Routes[route]
		if record != nil && record.App != app.Name {
			continue
		}
		next := *cmp.Or(record, &fleet.Route{Route: route, App: app.Name})
		switch wanted, claimed := claims[route]; {
		case claimed && (next.Resource == wanted.res.Name || d.takesRoute(wanted, &next)):
			giveRoute(&next, wanted)
		case claimed:
		case inUse[route].res != nil && !(releasing(app) && d.hasPlaces(app.Resources[next.Resource])):
			giveRoute(&next, inUse[route])
		case next.Resource == "" || !releasing(app) && !inLastGood(app, route):
			d.SetRoute(route, nil)
			d.stirAll() // After a recovery, another app may have it too.
			continue
		}
		next.Ports = d.portsFor(&next, claims[route].res)
		d.SetRoute(route, &next)
	}
}

// releasing reports whether an app has a release that can still fail and go back.
func releasing(app *fleet.App) bool {
	running := app.Releases[app.Running]
	return running != nil && running.Phase != fleet.Settling
}

func inLastGood(app *fleet.App, route manifest.Route) bool {
	for _, id := range app.LastGood().Specs {
		if app.Specs[id].RoutePort(route) != "" {
			return true
		}
	}
	return false
}

// specsInUse returns the specs of the instances that hold a resource's places.
func (d *decider) specsInUse(res *fleet.Resource) (specs []*fleet.Spec) {
	for _, i := range res.Instances {
		if spec := d.SpecOf(i); !slices.Contains(specs, spec) && (!i.Retired() || i.Yielding()) && i.Admitted() {
			specs = append(specs, spec)
		}
	}
	return specs
}

// hasPlaces reports whether a resource, which may be nil, has an instance that serves or is about to.
func (d *decider) hasPlaces(res *fleet.Resource) bool {
	return res != nil && len(d.specsInUse(res)) > 0
}

// takesRoute reports whether a route's requests can go to the resource that claims
// it: because that serves, or because no release is going to make it do so and no
// other resource serves the route either.
func (d *decider) takesRoute(c claim, route *fleet.Route) bool {
	serves := func(i *fleet.Instance) bool {
		return i.Offered() && d.Open(i) && !d.Silent(i.Host) && d.SpecOf(i).RoutePort(route.Route) != ""
	}
	switch app := d.Apps[route.App]; {
	case slices.ContainsFunc(c.res.Instances, serves):
		return true
	case releasing(app) && c.res.Course != "":
		return false
	default:
		return !d.hasPlaces(app.Resources[route.Resource]) || app.Replicas(c.res.Name, c.spec) == manifest.Replicas{}
	}
}

func giveRoute(route *fleet.Route, to claim) {
	if route.Resource != to.res.Name {
		route.Resource, route.Ports = to.res.Name, nil
	}
	route.Hold = to.spec.Ports[to.spec.RoutePort(route.Route)].RouteHold.Std()
}

// portsFor returns the port on which each config of a route's resource serves it. While
// the route waits to move to heir, a config that never had it uses the port of the same name.
func (d *decider) portsFor(route *fleet.Route, heir *fleet.Resource) (ports map[string]string) {
	res := d.Apps[route.App].Resources[route.Resource]
	if res == nil {
		return nil
	}
	for _, spec := range d.specsInUse(res) {
		name := cmp.Or(spec.RoutePort(route.Route), ports[spec.Hash], route.Ports[spec.Hash])
		if name == "" && heir != nil && heir != res && len(route.Ports) > 0 {
			name = slices.Min(slices.Collect(maps.Values(route.Ports)))
		}
		if _, has := spec.Ports[name]; has {
			if ports == nil {
				ports = map[string]string{}
			}
			ports[spec.Hash] = name
		}
	}
	return ports
}

// routeHeirs returns, for each resource that has routes to hand over, the resources that are to get them.
func routeHeirs(app *fleet.App) map[string][]string {
	if len(app.Routes) == 0 || len(app.Resources) < 2 {
		return nil
	}
	heirs, claims := map[string][]string{}, claimsOf(app)
	for route := range fleet.Sorted(app.Routes) {
		if c := claims[route.Route]; c.res != nil && c.res.Name != route.Resource && app.Resources[route.Resource] != nil {
			heirs[route.Resource] = append(heirs[route.Resource], c.res.Name)
		}
	}
	return heirs
}
