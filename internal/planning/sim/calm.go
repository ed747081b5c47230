package sim

import (
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// calm ends every fault, hold and piece of work, does what releases ask of an
// operator, and checks that nothing is then left half done.
func (w *World) calm() {
	w.faults, w.manual, w.redis.down = nil, false, false
	if len(w.state().Meta.Closing) > 0 {
		w.takeOver()
	}
	for _, l := range w.links {
		l.cut = false
	}
	for _, p := range w.processes() {
		p.load = load{}
	}
	for h := range fleet.Sorted(w.state().Hosts) {
		if h.Paused() {
			w.step(planning.Pause{Host: h.Name})
		}
		for _, c := range slices.Clone(h.Cordons) {
			w.step(planning.Uncordon{Host: h.Name, Owner: c.Owner})
		}
	}
	for range 8 {
		w.settle()
		w.oblige()
		if w.settle(); w.due.IsZero() && !w.releasing() {
			break
		}
		w.pass(time.Hour)
	}
	w.checkRest()
}

func (w *World) releasing() bool {
	return slices.ContainsFunc(slices.Collect(fleet.Sorted(w.state().Apps)), func(app *fleet.App) bool { return app.Running != "" })
}

func (w *World) oblige() {
	s := w.state()
	for i := range fleet.Sorted(s.Instances) {
		if s.Blocked(i) {
			w.rules.disown(i.ID)
			w.step(planning.Resolve{Instance: i.ID, Outcome: wire.OutcomeSucceeded})
		}
	}
	for app := range fleet.Sorted(s.Apps) {
		if app.Running != "" {
			w.step(planning.Promote{Release: app.Running})
		}
	}
}

func (w *World) checkRest() {
	s := w.state()
	for app := range fleet.Sorted(s.Apps) {
		for release := range fleet.Sorted(app.Releases) {
			if !release.Status.Ended() {
				violate("release %s never ends: %v", release.ID, release.WaitingFor)
			}
		}
	}
	// An old config cannot always come back, where a new one has taken its port or its room.
	displaced := map[string]bool{}
	for _, alert := range planning.Alerts(s, w.now) {
		displaced[alert.Instance] = alert.Kind == "displaced"
	}
	for i := range fleet.Sorted(s.Instances) {
		switch {
		case displaced[i.ID]:
		case i.Drain != nil:
			violate("%s is left draining: %v", i.ID, s.Blockers(i))
		case i.Canary || i.Trial != "" || i.Surplus:
			violate("%s is left with the marks of a release", i.ID)
		case i.Staged() && i.Begun():
			violate("%s is left waiting to start", i.ID)
		case !i.Staged() && !s.Open(i):
			violate("%s is left out of service", i.ID)
		}
	}
	for name, keys := range w.redis.keys {
		if keys.Paused || len(keys.Cordons)+len(keys.Watches) > 0 {
			violate("%s is left cordoned", name)
		}
	}
	for _, p := range w.processes() {
		if s.Instances[p.Instance] == nil {
			violate("%s is left running with no record", p.Instance)
		}
	}
}

// checkConverged checks that an app's last release did not fail, and that its hosts
// run what that asked for and nothing else.
func (w *World) checkConverged(m *manifest.Manifest) {
	history := w.state().Apps[m.App].History()
	if last := history[len(history)-1]; last.Status != events.Passed && last.Status != events.Partial {
		violate("the last release is %s: %s", last.Status, last.Reason)
	}
	running := map[string]int{}
	for _, p := range w.processes() {
		if p.App != m.App {
			continue
		}
		if running[p.Resource]++; !p.seen.Serving() || p.quieted || p.Spec.Hash() != m.Resources[p.Resource].Hash() {
			violate("%s is not what the manifest asks for", p.Instance)
		}
	}
	for name, r := range m.Resources {
		want := r.Replicas.Count
		switch {
		case r.Kind == manifest.Job:
			if want = 0; !slices.Contains(w.state().Apps[m.App].Resources[name].Done, r.Hash()) {
				violate("job %s has not run", name)
			}
		case r.Replicas.Each:
			want = len(w.hosts)
		}
		if running[name] != want {
			violate("%s has %d instances and should have %d", name, running[name], want)
		}
	}
}
