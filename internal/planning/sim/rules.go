package sim

import (
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// rules checks what must hold at every moment.
type rules struct {
	world *World
	// was holds each instance as it stood after the last step.
	was map[string]standing
	// forced holds the instances with a recorded force, and disowned the jobs
	// that an operator has spoken for.
	forced, disowned map[string]bool
	// takenDown holds the instances that were closed, while they served, to make way.
	takenDown map[string]bool
	// done holds the config hashes at which each job has succeeded, by its record's key.
	done     map[string][]string
	finished map[string]bool
	// away holds the hosts that were held or silent after the last step.
	away map[string]bool
}

type standing struct {
	want wire.Want
	open bool
}

func newRules(w *World) *rules {
	return &rules{
		world: w, was: map[string]standing{}, forced: map[string]bool{}, disowned: map[string]bool{},
		takenDown: map[string]bool{}, done: map[string][]string{}, finished: map[string]bool{}, away: map[string]bool{},
	}
}

func (r *rules) check(decision planning.Decision) {
	for _, e := range decision.Events {
		switch e.Type {
		case events.TypeCordonPlanned:
			for _, c := range payload[events.CordonPlanned](e).Escalations {
				r.forced[c.Instance] = r.forced[c.Instance] || strings.HasPrefix(c.Reason, "forced: ")
			}
		case events.TypeReleaseFinished:
			if r.finished[e.Release] {
				violate("release %s ended twice", e.Release)
			}
			r.finished[e.Release] = true
		}
	}
	s := r.world.state()
	for _, change := range decision.Changes {
		switch record := change.Record.(type) {
		case *fleet.Resource:
			if change.Deleted {
				delete(r.done, record.Key())
			}
		case *fleet.Instance:
			if !change.Deleted {
				r.checkInstance(s, record)
				r.was[record.ID] = standing{record.Want, s.Open(record)}
			}
		}
	}
	for name := range s.Hosts {
		r.away[name] = s.Away(name)
	}
}

func (r *rules) checkInstance(s *fleet.State, i *fleet.Instance) {
	was, host := r.was[i.ID], s.Hosts[i.Host]
	if i.Drain != nil && i.Drain.Forced && !r.forced[i.ID] {
		violate("%s was forced with no record of it", i.ID)
	}
	if spec := s.SpecOf(i); !i.Staged() && was.want == wire.WantPrepare && (len(i.GPUs) != spec.GPUs || !s.Free(host).Plus(spec.Needs()).Covers(spec.Needs())) {
		violate("%s was started with no room for it", i.ID)
	}
	if r.takenDown[i.Replaces] && !i.Served {
		r.takenDown[i.ID] = true // Its place has been empty since.
	} else if s.Open(i) {
		delete(r.takenDown, i.ID)
	}
	switch stopped := i.Want == wire.WantStop && was.want != wire.WantStop; {
	case was.want == wire.WantStop && i.Want != wire.WantStop:
		violate("%s is wanted again after its stop", i.ID)
	case i.Retired() && s.SpecOf(i).Kind == manifest.Job:
		violate("job %s was retired", i.ID)
	case stopped && r.away[i.Host] && s.Away(i.Host) && !r.forced[i.ID] && !slices.Contains(s.Meta.Closing, i.Host):
		violate("%s was stopped while %s", i.ID, host.Away())
	case was.open && i.Yielding && i.Observed.Serving() && !host.Held():
		r.takenDown[i.ID] = true
		r.checkBatch(s, s.Apps[i.App].Resources[i.Resource])
	}
}

// checkBatch is called when an instance that was serving has been closed to make way.
func (r *rules) checkBatch(s *fleet.State, res *fleet.Resource) {
	out, places := 0, 0
	for _, i := range res.Instances {
		old := s.Instances[i.Replaces]
		if i.Retired() || old != nil && !old.Retired() {
			continue
		}
		if places++; !i.Ready && r.takenDown[i.Replaces] && !s.Hosts[i.Host].Held() && (old == nil || !s.Hosts[old.Host].Held()) {
			out++
		}
	}
	if batch := s.Apps[res.App].Specs[res.Spec].Rollout.Batch.Of(places); out > batch {
		violate("%d instances of %s are out of service, and its batch is %d", out, res.Name, batch)
	}
}

// signalled is called when a process gets its stop signal, or work after that.
func (r *rules) signalled(p *process) {
	if r.forced[p.Instance] {
		return
	}
	drain := p.Spec.Drain
	if len(p.requests) > 0 || drain.Leases && p.leases > 0 || drain.Busy != nil && p.tasks > 0 {
		violate("%s has its stop signal and has work: %+v", p.Instance, p.load)
	}
}

// killed is called when a process with work outlasts its grace.
func (r *rules) killed(p *process) {
	i := r.world.state().Instances[p.Instance]
	if !r.forced[p.Instance] && p.Spec.Stop.Grace == nil && r.world.state().DrainsByExit(i) {
		violate("%s drains by exit, and was killed", p.Instance)
	}
}

func (p *process) resourceKey() string { return (&fleet.Resource{App: p.App, Name: p.Resource}).Key() }

func (r *rules) starting(p *process) {
	for _, other := range r.world.processes() {
		if !other.alive() || r.disowned[other.Instance] || r.disowned[p.Instance] {
			continue
		}
		if p.isJob() && other.isJob() && other.resourceKey() == p.resourceKey() {
			violate("job %s began while %s runs", p.Instance, other.Instance)
		}
		for _, port := range p.Spec.FixedPorts() {
			if other.host == p.host && slices.Contains(other.Spec.FixedPorts(), port) {
				violate("%s began while %s has port %d", p.Instance, other.Instance, port)
			}
		}
	}
	if p.isJob() && !r.disowned[p.Instance] && slices.Contains(r.done[p.resourceKey()], p.Spec.Hash()) {
		violate("job %s has run already", p.Instance)
	}
}

func (r *rules) succeeded(p *process) {
	if !r.disowned[p.Instance] {
		r.done[p.resourceKey()] = append(r.done[p.resourceKey()], p.Spec.Hash())
	}
}

// disown forgets what a job did, since an operator's word stands in its place.
func (r *rules) disown(id string) {
	r.disowned[id] = true
	if p := r.world.process(id); p != nil {
		delete(r.done, p.resourceKey())
	}
}
