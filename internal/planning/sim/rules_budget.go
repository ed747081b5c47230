package sim

import (
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A budget counts, for each resource, the instances that were really serving when
// the planner took them away, and that it has yet to make up for. It knows nothing
// of which instance is meant to replace which.
type budget map[resource]int

// moves holds how many serving instances one step took from each resource, less
// those that it gave.
type moves map[resource]int

func (r *rules) countMove(m moves, i *fleet.Instance, was, now order) {
	p := r.world.process(i.ID)
	switch {
	case was.open && now.want != wire.WantRun:
		// What has failed or is somebody else's to answer for costs nothing.
		if p != nil && p.seen.Serving() && p.seen.Failures == 0 && i.Observed.Serving() && !r.holds.excuses(i.Host) {
			m[now.resource]++
		}
	case now.open && !was.served, now.want == wire.WantRun && was.want == wire.WantDrain:
		m[now.resource]--
	}
}

func (r *rules) checkBudget(m moves) {
	for res := range r.budget {
		m[res] += 0
	}
	for res, taken := range m {
		// A place that nothing is on its way to fill has been given up.
		coming, places := 0, 0
		for _, o := range r.orders {
			if o.resource == res && (o.want == wire.WantPrepare || o.want == wire.WantRun) {
				if places++; !o.served {
					coming++
				}
			}
		}
		out := min(r.budget[res]+taken, coming)
		if out <= 0 {
			delete(r.budget, res)
			continue
		}
		r.budget[res] = out
		if spec := r.wanted(res); taken > 0 && spec != nil && spec.Kind == manifest.Service && out > spec.Rollout.Batch.Of(places) {
			violate("%d instances of %s are out of service, and its batch is %d", out, res.name, spec.Rollout.Batch.Of(places))
		}
	}
}

func (r *rules) wanted(res resource) *fleet.Spec {
	app := r.world.state().Apps[res.app]
	return app.Specs[app.Resources[res.name].Spec]
}
