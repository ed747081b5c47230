package sim

import (
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/events"
)

// A host is a provisioner and its health checker.
type host struct {
	world     *World
	name      string
	info      wire.HostInfo
	processes map[string]*process
	// dropped lists the instances that it has reported and no longer does.
	dropped []string
}

func (h *host) hear() {
	s := h.world.state()
	if s.Hosts[h.name] == nil || s.Silent(h.name) {
		return // Assignments come in the answer to a report.
	}
	for id, i := range s.Hosts[h.name].Instances {
		if h.processes[id] == nil {
			h.processes[id] = &process{host: h, seen: wire.Observation{State: events.InstancePending}}
		}
		h.processes[id].Assignment = s.Assignment(i)
	}
	for p := range fleet.Sorted(h.processes) {
		if s.Instances[p.Instance] == nil && !p.alive() {
			delete(h.processes, p.Instance)
			h.dropped = append(h.dropped, p.Instance)
		}
	}
}

func (h *host) act() {
	for p := range fleet.Sorted(h.processes) {
		p.act()
	}
}

func (h *host) report() []planning.Input {
	report := planning.HostReport{Host: h.name, Info: h.info, Observed: map[string]wire.Observation{}, Forgotten: slices.Clip(h.dropped)}
	report.Info.NoChecker = h.world.faulty(noChecker, "", h.name)
	for id, p := range h.processes {
		report.Observed[id] = p.seen
	}
	return append([]planning.Input{report}, h.lookUp()...)
}

// lookUp answers the planner's questions about images.
func (h *host) lookUp() (answers []planning.Input) {
	for app := range fleet.Sorted(h.world.state().Apps) {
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
}

// A fault is something that goes wrong with each instance of a version on a
// host, where "" stands for any.
type fault struct {
	kind          faultKind
	version, host string
}

type faultKind string

const (
	noFetch    faultKind = "no-fetch"   // its artifact is missing
	slowFetch  faultKind = "slow-fetch" // its artifact is still on the way
	crashes    faultKind = "crashes"    // it exits at once, and a job fails
	slow       faultKind = "slow"       // it is still starting, and a job still runs
	sick       faultKind = "sick"       // it fails its checks
	refuses    faultKind = "refuses"    // it fails any new checks
	unreadable faultKind = "unreadable" // its busy probe cannot be read
	noResume   faultKind = "no-resume"  // its resume hook fails
	wrong      faultKind = "wrong"      // it fails verify actions
	mute       faultKind = "mute"       // verify actions get no answer
	noChecker  faultKind = "no-checker" // the host has no health checker
)

var faultKinds = []faultKind{noFetch, slowFetch, crashes, slow, sick, refuses, unreadable, noResume, wrong, mute, noChecker}

func (w *World) faulty(kind faultKind, version, host string) bool {
	return slices.ContainsFunc(w.faults, func(f fault) bool {
		return f.kind == kind && (f.version == "" || f.version == version) && (f.host == "" || f.host == host)
	})
}
