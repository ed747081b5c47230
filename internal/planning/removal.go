package planning

import (
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// clear retires what is left of removed resources, and deletes the records of
// those that are empty. A job that is running is left to end.
func (d *decider) clear(app *fleet.App) {
	var leaving []*fleet.Instance
	for res := range fleet.Sorted(app.Resources) {
		switch {
		case res.Spec != "":
		case len(res.Instances) > 0:
			leaving = append(leaving, res.Instances...)
		case res.Course == "":
			d.DeleteResource(res)
		}
	}
	for _, i := range d.nextToGo(leaving) {
		d.retire(i, i.RetiredBy)
	}
}

// nextToGo returns those of the leaving instances that can be retired now: a
// service goes after the leaving instances that depend on it.
func (d *decider) nextToGo(leaving []*fleet.Instance) []*fleet.Instance {
	needed, underWay := map[string]bool{}, false
	var services []*fleet.Instance
	for _, i := range leaving {
		spec := d.SpecOf(i)
		if spec.Kind == manifest.Service && !i.Retired() || i.Staged() {
			services = append(services, i)
		}
		if i.Staged() || i.Ended() || d.passedOver(i.Host) || d.Blocked(i) {
			continue
		}
		underWay = underWay || i.Retired() || spec.Kind == manifest.Job
		for _, name := range spec.DependsOn {
			needed[name] = true
		}
	}
	next := slices.DeleteFunc(slices.Clone(services), func(i *fleet.Instance) bool { return needed[i.Resource] })
	if len(next) == 0 && !underWay {
		// Instances of different releases can depend on each other in a ring.
		return services
	}
	return next
}

// Close asks the planner to empty these hosts of running services in a way that
// the next planner undoes. It is how `drover up` ends.
type Close struct {
	Hosts []string
}

func (in Close) apply(d *decider) error {
	d.Meta.Closing = in.Hosts
	d.Put(d.Meta)
	d.stirAll()
	return nil
}

// vacate retires an app's instances on the closing hosts, and stages a twin in
// the place of each. What lives elsewhere is left as it is.
func (d *decider) vacate(app *fleet.App) {
	leaving := slices.DeleteFunc(app.Instances(), func(i *fleet.Instance) bool {
		return i.Staged() || i.Ended() || d.SpecOf(i).Remote() || !slices.Contains(d.Meta.Closing, i.Host)
	})
	for _, i := range d.nextToGo(leaving) {
		d.renew(i)
	}
}

// passedOver reports whether nothing on a host can be expected to stop.
func (d *decider) passedOver(host string) bool {
	return d.Silent(host) || d.Away(host) && !slices.Contains(d.Meta.Closing, host)
}
