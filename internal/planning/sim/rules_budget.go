package sim

import (
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A budget counts, for each resource, the instances that were really serving when
// the planner took them away, and that it has yet to make up for.
type budget map[resource]int

// moves holds how many serving instances one step took from each resource, less
// those that it gave.
type moves map[resource]int

func (r *rules) countMove(m moves, i *fleet.Instance, was, now order) {
	p := r.world.process(i.ID)
	switch {
	case was.open && now.want != protocol.WantRun:
		// What has failed or is somebody else's to answer for costs nothing, and nor does a
		// place that goes with its host.
		spec := r.wanted(now.resource)
		goes := spec != nil && spec.Replicas.Each && r.world.state().Hosts[i.Host].Leaving
		if p != nil && p.seen.Serving() && !p.quieted && p.seen.Failures == 0 && i.Observed.Serving() && !r.holds.excuses(i.Host) && !goes {
			m[now.resource]++
		}
	case now.standing && !was.standing:
		m[now.resource]--
	}
}

func (r *rules) checkBudget(m moves) {
	for res := range r.budget {
		m[res] += 0
	}
	for res, taken := range m {
		unfilled, batch := r.unfilled(res)
		out := min(r.budget[res]+taken, unfilled)
		if out <= 0 {
			delete(r.budget, res)
			continue
		}
		if r.budget[res] = out; taken > 0 && out > batch {
			violate("%d instances of %s are out of service, and its batch is %d", out, res.name, batch)
		}
	}
}

// unfilled returns how many of a resource's places have nothing standing in them, and
// its batch. A place that is scaled away, or that nothing is coming to fill, is none.
func (r *rules) unfilled(res resource) (places, batch int) {
	spec := r.wanted(res)
	if spec == nil || spec.Kind != manifest.Service {
		return 0, 0
	}
	coming, standing, hosts := 0, 0, map[string]bool{}
	for _, o := range r.orders {
		if o.resource != res || o.want != protocol.WantPrepare && o.want != protocol.WantRun {
			continue
		}
		// A place that is being given back would be closed by a hold in any case.
		if hosts[o.host] = true; o.standing || o.returns && r.holds.excuses(o.host) {
			standing++
		} else if !r.orders[o.replaces].standing {
			coming++
		}
	}
	replicas := spec.Replicas.Count
	if spec.Replicas.Each {
		replicas = len(hosts)
	}
	return min(coming, replicas-standing), spec.Rollout.Batch.Of(replicas)
}

// wanted returns the spec that a resource is meant to have, or nil.
func (r *rules) wanted(res resource) *fleet.Spec {
	if app := r.world.state().Apps[res.app]; app != nil && app.Resources[res.name] != nil {
		return app.Specs[app.Resources[res.name].Spec]
	}
	return nil
}
