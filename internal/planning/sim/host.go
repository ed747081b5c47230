package sim

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/planning/recovery"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// A host is a provisioner and its health checker.
type host struct {
	world *World
	name  string
	info  protocol.HostInfo
	// processes are in the order of their ids.
	processes []*process
	// retired holds the records of those that it has dropped.
	retired []protocol.Holding
	end     *end[protocol.Observation, protocol.Assignment]
	// stirred is true while one of its processes may have something to do.
	stirred bool
}

func (w *World) addHost(name string, info protocol.HostInfo) {
	h := &host{world: w, name: name, info: info}
	h.restart()
	w.hosts[name] = h
	w.connect(name, h)
}

// scrap takes the machine out of the world, with all that runs there.
func (h *host) scrap() {
	for _, p := range h.processes {
		p.gone = true
	}
	delete(h.world.hosts, h.name)
	h.world.disconnect(h.name)
}

func (h *host) restart() {
	h.end, h.stirred = newEnd[protocol.Observation, protocol.Assignment](), true
	for _, p := range h.processes {
		h.end.mirror.Assume(p.Instance)
		h.end.put(p.Instance, p.seen)
	}
}

func (h *host) woken() bool {
	far := h.world.term.hosts[h.name]
	return far != nil && far.news
}

func (h *host) eager() bool { return h.end.news || len(h.lookUp()) > 0 }

func (h *host) request(back func(message)) message {
	w, info, request, answers := h.world, h.info, h.end.say(h.end.acked), h.lookUp()
	return func() {
		if recovery.NeedsRecount(w.state(), h.name, w.clock()) {
			w.step(recovery.Recount{Host: h.name, Info: info, Holdings: h.holdings()})
			h.end.news = true
			return
		}
		far, known := w.term.host(w.state(), h.name), w.state().Hosts[h.name]
		var inputs []planning.Input
		observed, forgotten := far.take(request)
		if len(observed)+len(forgotten) > 0 || known == nil || known.State != events.Online || !reflect.DeepEqual(known.Info, info) {
			inputs = append(inputs, planning.HostReport{Host: h.name, Info: info, Observed: observed, Forgotten: forgotten})
		}
		w.ask(func() {
			reply := far.say(request.seen)
			back(func() { h.receive(h.end.conclude(request, reply)) })
		}, append(inputs, answers...)...)
	}
}

func (h *host) receive(assignments map[string]protocol.Assignment, withdrawn []string) {
	for a := range fleet.Sorted(assignments) {
		at, known := slices.BinarySearchFunc(h.processes, a.Instance, func(p *process, id string) int { return cmp.Compare(p.Instance, id) })
		if !known {
			h.processes = slices.Insert(h.processes, at, &process{host: h, Assignment: a, seen: protocol.Observation{State: events.InstancePending}})
			h.world.rules.assigned(h.processes[at])
		}
		p := h.processes[at]
		p.Assignment, p.withdrawn, p.stirred = a, false, true
	}
	for _, p := range h.processes {
		if slices.Contains(withdrawn, p.Instance) {
			p.withdrawn, p.stirred = true, true
		}
	}
}

func (h *host) act() (acted bool) {
	if missing := h.world.faulty(noChecker, "", h.name); missing != h.info.NoChecker {
		h.info.NoChecker, h.end.news = missing, true
	}
	for _, p := range h.processes {
		switch {
		case !p.stirred && !h.stirred:
			continue
		case p.withdrawn && !p.alive():
			p.gone, acted = true, true
			h.retire(p)
			h.end.delete(p.Instance)
			continue
		}
		p.act()
		p.stirred = h.end.put(p.Instance, p.seen)
		acted = acted || p.stirred
	}
	h.processes, h.stirred = slices.DeleteFunc(h.processes, func(p *process) bool { return p.gone }), false
	return acted
}

// lookUp answers the planner's questions about images and strays.
func (h *host) lookUp() (answers []planning.Input) {
	for _, host := range h.world.state().Meta.ForcedStrays {
		if host == h.name {
			answers = []planning.Input{recovery.StrayReport{Host: h.name, Holdings: h.holdings()}}
		}
	}
	for _, name := range h.world.rules.apps {
		app := h.world.state().Apps[name]
		for _, lookup := range planning.Lookups(h.world.state(), app) {
			answer := planning.LookedUp{App: app.Name, Release: app.Queued, Host: h.name, Image: lookup.Spec.Image}
			if answer.Digest = h.world.tags[answer.Image]; answer.Digest == "" {
				answer.Error = "the registry has no such image"
			}
			if lookup.Host == h.name {
				answers = append(answers, answer)
			}
		}
	}
	return answers
}

// reboot ends every process, and leaves no word of how a job went.
func (h *host) reboot() {
	for _, p := range h.processes {
		switch {
		case !p.alive():
		case p.isJob():
			p.seen.State = events.InstanceBlocked
		default:
			p.die("the host restarted")
		}
	}
	h.world.line(h.name).bounce()
}
