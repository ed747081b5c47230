package sim

import (
	"fmt"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/rehearsal"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

func (w *World) rehearse(c command) {
	options := protocol.RehearsalOptions{
		Actions: c.list("actions"), Resume: w.story.id(c.options["resume"]), Commit: c.options["commit"],
		Expect: protocol.Expectation{Commit: c.options["expect"]}, Confirmed: c.options["yes"] != "",
	}
	c.options = map[string]string{"app": c.app()} // The rest are no variables.
	id := fmt.Sprintf("asked-%06d", w.story.counts["r"])
	w.story.name(id, "r")
	w.step(rehearsal.Request{Release: id, Manifest: w.parseManifest(c), RehearsalOptions: options})
}

// survey has the hosts answer what rehearsals ask, and reports whether any did.
func (w *World) survey() (asked bool) {
	if w.term == nil {
		return false
	}
	for _, name := range slices.Clone(w.rules.apps) {
		app := w.state().Apps[name]
		if app == nil || app.Copy == nil || app.Copy.Survey == 0 {
			continue
		}
		questions, outcome := rehearsal.Survey(w.state(), app)
		for name := range questions {
			outcome.Answers[name] = w.inventory(name, app.Name)
		}
		w.step(outcome)
		asked = true
	}
	return asked
}

// inventory lists the processes that a host really has of an app.
func (w *World) inventory(host, app string) (answer rehearsal.Answer) {
	if w.line(host).cut {
		return rehearsal.Answer{Error: "it does not answer"}
	}
	for _, p := range w.hosts[host].processes {
		if p.App == app && (p.alive() || w.state().Instances[p.Instance] != nil) {
			answer.Left = append(answer.Left, events.Leftover{Kind: "instance", Name: p.Instance})
		}
	}
	return answer
}

// checkNoCopies checks that no temporary app has outlasted all trouble.
func (w *World) checkNoCopies() {
	for app := range fleet.Sorted(w.state().Apps) {
		if app.Copy != nil {
			violate("%s is left, at the stage %q", app.Name, app.Copy.Stage)
		}
	}
}
