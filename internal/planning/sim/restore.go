package sim

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// RandomRestore is [Random] with a backup amid the trouble, which is restored
// when more trouble has made it stale.
func RandomRestore(seed uint64) Run {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), run: Run{audited: seed%auditEvery == 0}}
	g.world = newWorld(newStore(g.run.audited), newStory(false))
	g.begin()
	troubles := g.troubles()
	for _, next := range []string{"backup", "restore", "calm"} {
		for n := g.IntN(12); n > 0 && g.run.Err == nil; n-- {
			troubles[g.IntN(len(troubles))]()
			g.stumble()
		}
		g.do(next)
	}
	g.finish()
	g.run.Steps, g.run.Releases = g.world.store.steps, len(g.world.rules.releases)
	return g.run
}

// keep carries out a command about backups.
func (w *World) keep(c command) bool {
	switch c.verb {
	case "backup":
		w.backup = map[string][]byte{}
		for _, record := range w.state().Records() {
			w.backup[record.Key()] = encode(record)
		}
	case "restore":
		w.restore()
	case "wipe":
		h := lookUp(w.hosts, c.arg(0))
		h.scrap()
		w.addHost(h.name, h.info)
	default:
		return false
	}
	return true
}

func (w *World) restore() {
	if w.backup == nil {
		panic(misuse("there is no backup"))
	}
	for _, l := range w.lines {
		l.requests = nil
		l.lose()
	}
	w.store.records = maps.Clone(w.backup)
	w.store.live, w.store.twin = w.store.decode(), w.store.decode()
	w.rules.rewind()
	clear(w.stream) // No planner reads these again.
	decision := w.store.step(w.clock(), []planning.Input{planning.Restore{LastEvent: uint64(len(w.stream))}})
	w.story.add(decision)
	for _, e := range decision.Events {
		w.rules.noteEvent(e)
	}
	w.takeOver()
	// The operator says again which hosts are gone.
	for h := range fleet.Sorted(w.state().Hosts) {
		if w.hosts[h.Name] == nil {
			w.step(planning.RemoveHost{Host: h.Name, Force: true})
		}
	}
}

// rewind forgets the operators' words that a restore is documented to lose. All that
// is known of processes and their work stands.
func (r *rules) rewind() {
	s := r.world.state()
	r.apps, r.holds = slices.Sorted(maps.Keys(s.Apps)), newHolds()
	clear(r.orders)
	clear(r.budget)
	clear(r.latest)
	clear(r.kept)
	clear(r.volumes)
	for name, h := range s.Hosts {
		r.holds.paused[name], r.holds.silent[name] = h.Paused(), h.State == events.Silent
		for _, c := range h.Cordons {
			r.holds.cordons[hold{name, c.Owner}] = &tenure{renewedAt: c.RenewedAt, ttl: c.ExpiresAt.Sub(c.RenewedAt), waiting: !c.InForce()}
		}
	}
	for id, asked := range r.releases {
		if record := s.Release(id); record == nil {
			delete(r.releases, id)
		} else if !record.Status.Ended() {
			asked.status = ""
		}
	}
	for _, p := range r.world.processes() {
		if p.Want != protocol.WantPrepare {
			r.orders[p.Instance] = order{resource: p.resource(), want: p.Want, served: p.started}
		}
	}
}

// holdings returns the host's records, as it does to a restored planner.
func (h *host) holdings() []protocol.Holding {
	all := slices.Clone(h.retired)
	for _, p := range h.processes {
		all = append(all, p.holding())
	}
	return all
}

func (p *process) holding() protocol.Holding {
	return protocol.Holding{Assignment: p.Assignment, Observed: p.seen, Succeeded: p.isJob() && p.seen.State == events.InstanceExited}
}

// retire keeps the record of a process that has run.
func (h *host) retire(p *process) {
	if record := p.holding(); p.seen.Run > 0 {
		record.Observed.State = events.InstanceStopped
		h.retired = append(h.retired, record)
	}
}
