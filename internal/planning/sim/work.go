package sim

import (
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/events"
)

// A gateway routes by the last table that it has heard.
type gateway struct {
	world *World
	name  string
	table map[string]wire.Backend
}

func (g *gateway) info() wire.GatewayInfo { return wire.GatewayInfo{Identity: g.name} }

func (g *gateway) hear() {
	s := g.world.state()
	if known := s.Gateways[g.name]; known == nil || known.State != events.Online {
		return // Backends come in the answer to a report.
	}
	g.table = map[string]wire.Backend{}
	for id, i := range s.Instances {
		if backend, shown := s.Backend(i); shown {
			g.table[id] = backend
		}
	}
}

func (*gateway) act() {}

func (g *gateway) report() []planning.Input {
	report := planning.GatewayReport{Gateway: g.name, Info: g.info(), Traffic: map[string]wire.Traffic{}}
	for id, backend := range g.table {
		traffic := wire.Traffic{Drain: backend.Drain}
		if p := g.world.process(id); p != nil {
			traffic.InFlight = p.requests[g.name]
		}
		if traffic.Drain != 0 {
			report.Traffic[id] = traffic
		}
	}
	return []planning.Input{report}
}

// route sends a process a request, if the table allows it.
func (g *gateway) route(p *process) bool {
	if backend := g.table[p.Instance]; !backend.Open || len(backend.Ports) == 0 || !p.alive() {
		return false
	}
	if p.requests == nil {
		p.requests = map[string]int{}
	}
	p.requests[g.name]++
	return true
}

// end takes the gateway out of the world, with its requests.
func (g *gateway) end() {
	delete(g.world.gateways, g.name)
	delete(g.world.links, g.name)
	for _, p := range g.world.processes() {
		delete(p.requests, g.name)
	}
}

// redis is Redis and the planner's hand in it.
type redis struct {
	world  *World
	keys   map[string]wire.HostCordons
	barred map[string]bool
	// down is true while it can be neither read nor written.
	down bool
}

func (r *redis) hear() {
	s := r.world.state()
	r.keys = map[string]wire.HostCordons{}
	for name, h := range s.Hosts {
		r.keys[name] = s.Cordons(h)
	}
}

func (r *redis) watches() []wire.LeaseWatch {
	var all []wire.LeaseWatch
	for keys := range fleet.Sorted(r.keys) {
		all = append(all, keys.Watches...)
	}
	return all
}

func (r *redis) held(id string) int {
	if p := r.world.process(id); p != nil {
		return p.leases
	}
	return 0
}

func (r *redis) act() {
	for _, watch := range r.watches() {
		if watch.Bar && !r.down && r.held(watch.Instance) == 0 {
			r.barred[watch.Instance] = true
		}
	}
}

func (r *redis) report() []planning.Input {
	var report []planning.Input
	for _, watch := range r.watches() {
		leases := planning.LeaseReport{LeaseWatch: watch, Held: r.held(watch.Instance), Barred: r.barred[watch.Instance]}
		if r.down && !leases.Barred {
			leases.Held, leases.Unknown = 0, "Redis is down"
		}
		report = append(report, leases)
	}
	return report
}

// admit gives a process a lease, unless it is closed or barred.
func (r *redis) admit(p *process) bool {
	keys := r.keys[p.host.name]
	covers := func(c wire.Cordon) bool {
		return len(c.Instances) == 0 || slices.ContainsFunc(c.Instances, func(i wire.CordonedInstance) bool { return i.ID == p.Instance })
	}
	if r.down || r.barred[p.Instance] || keys.Paused || slices.ContainsFunc(keys.Cordons, covers) {
		return false
	}
	p.leases++
	return true
}

// offer gives a process a piece of each kind of work that it can be given now,
// and returns the kinds.
func (w *World) offer(p *process) (taken []string) {
	for _, name := range slices.Sorted(maps.Keys(w.gateways)) {
		if w.gateways[name].route(p) {
			taken = append(taken, "a request through "+name)
		}
	}
	// Work that is taken before the planner has heard of a startup is not protected.
	if i := w.state().Instances[p.Instance]; i != nil && i.Observed.Verdict.Started && p.seen.Serving() {
		drain := p.Spec.Drain
		if drain.Leases && w.redis.admit(p) {
			taken = append(taken, "a lease")
		}
		byExit := i.OfferedAt.IsZero() && len(w.state().SpecOf(i).Measures()) == 0
		if (drain.Busy != nil || byExit) && !p.quieted && (!p.Quiet || byExit) {
			p.tasks++
			taken = append(taken, "a task")
		}
	}
	if len(taken) > 0 && !p.signalledAt.IsZero() {
		w.rules.signalled(p)
	}
	return taken
}
