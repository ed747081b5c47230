package planning

import (
	"fmt"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A Plan is what applying a manifest would do.
type Plan struct {
	App string `json:"app"`
	// Target is the release that a rollback would go back to.
	Target string `json:"target,omitempty"`
	events.Diff
	Steps   []PlanStep        `json:"steps"`
	LeftOut []events.Omission `json:"left_out"`
	// Cordons lists the instances that would be cordoned, each in its turn.
	Cordons []events.Cordon `json:"cordons"`
	// Drains says, for each service, how the end of its work is known.
	Drains   []PlanDrain `json:"drains"`
	Warnings []string    `json:"warnings"`
}

// A PlanDrain says how a resource drains.
type PlanDrain struct {
	Resource    string `json:"resource"`
	Description string `json:"description"`
}

// A PlanStep is what would happen to one place of a resource.
type PlanStep struct {
	Resource string `json:"resource"`
	// Action is run, add, replace, update, refresh, promote, verify or remove.
	Action string `json:"action"`
	Host   string `json:"host"`
	// Instance is the instance that is there now, if any.
	Instance    string `json:"instance,omitempty"`
	Description string `json:"description"`
}

// Preview returns the plan that a release of m would begin with, given what its
// images stand for. It changes nothing.
func Preview(s *fleet.State, m *manifest.Manifest, scope fleet.Scope, digests map[string]string) (Plan, error) {
	app, g := previewGoal(s, m, scope)
	g.pin(app, digests)
	return preview(s, app, g, m.Verify)
}

func preview(s *fleet.State, app *fleet.App, g goal, verify []manifest.Verify) (Plan, error) {
	p, err := makePlan(s, app, g)
	if err != nil {
		return Plan{}, err
	}
	view := Plan{
		App: app.Name, Diff: p.diff, Steps: []PlanStep{}, LeftOut: append([]events.Omission{}, p.leftOut...),
		Cordons: []events.Cordon{}, Drains: []PlanDrain{}, Warnings: []string{},
	}
	for _, r := range p.rolls {
		view.addDrains(s, r)
		view.LeftOut = append(view.LeftOut, failingOf(s, r.keep, g.scope)...)
		for _, i := range r.keep {
			if len(manifest.Compare(s.SpecOf(i).Resource, r.spec.Resource)) > 0 {
				view.add(s, PlanStep{r.resource, "update", i.Host, i.ID, "update the settings of " + i.String() + ", with no restart"})
			}
		}
		view.addSlots(s, r, g.kind)
		view.addDependents(g, r)
	}
	for _, action := range verify {
		view.Steps = append(view.Steps, PlanStep{Resource: action.Resource(), Action: "verify", Description: "verify " + action.Name})
	}
	for _, r := range p.rolls {
		for _, i := range r.surplus {
			view.add(s, PlanStep{r.resource, "remove", i.Host, i.ID, "remove " + i.String()})
		}
	}
	view.LeftOut = boundOmissions(view.LeftOut)
	return view, nil
}

func previewGoal(s *fleet.State, m *manifest.Manifest, scope fleet.Scope) (*fleet.App, goal) {
	app := s.Apps[m.App]
	if app == nil {
		app = &fleet.App{Name: m.App}
	}
	return app, goal{kind: events.Apply, specs: specsFrom(m), scope: scope, noCordon: !m.Rollout.Cordon}
}

// orderOf returns the order in which a slot would be filled. With no room for two
// copies on the host, the old one has to go first.
func orderOf(s *fleet.State, r roll, place slot) manifest.Order {
	if place.replaces.Host == place.host && !s.Free(s.Hosts[place.host]).Covers(r.spec.Needs()) {
		return manifest.StopFirst
	}
	return r.spec.Rollout.Order
}

func (p *Plan) add(s *fleet.State, step PlanStep) {
	if away := s.Hosts[step.Host].Away(); away != "" {
		step.Description += ", but not while " + away
	}
	p.Steps = append(p.Steps, step)
}

// addSlots adds the steps for a roll's new instances, with its gate among them.
func (p *Plan) addSlots(s *fleet.State, r roll, kind events.ReleaseKind) {
	gate, first := gateFor(s, r, kind), len(r.stage)
	if gate != nil && gate.Canaries > 0 {
		first = min(first, gate.Canaries)
	}
	for _, place := range r.stage[:first] {
		p.add(s, describeSlot(s, r, place))
	}
	if gate != nil {
		step := PlanStep{Resource: r.resource, Action: "promote", Description: "promote " + r.resource}
		if bake := r.spec.Rollout.Bake; bake > 0 {
			step.Description += fmt.Sprintf(" after a bake of %s", bake.Std())
		}
		if gate.Manual {
			step.Description += " on `drover promote`"
		}
		p.Steps = append(p.Steps, step)
	}
	for _, place := range r.stage[first:] {
		p.add(s, describeSlot(s, r, place))
	}
}

func describeSlot(s *fleet.State, r roll, place slot) PlanStep {
	switch old := place.replaces; {
	case r.spec.Kind == manifest.Job:
		return PlanStep{r.resource, "run", place.host, "", fmt.Sprintf("run %s on %s", r.resource, place.host)}
	case r.spec.Remote():
		return describeRemoteSlot(s, r, place)
	case old == nil:
		return PlanStep{r.resource, "add", place.host, "", fmt.Sprintf("start %s on %s", r.resource, place.host)}
	case old.Host != place.host:
		return PlanStep{r.resource, "replace", place.host, old.ID, fmt.Sprintf("move %s to %s, %s", old, place.host, orderOf(s, r, place))}
	default:
		return PlanStep{r.resource, "replace", place.host, old.ID, fmt.Sprintf("replace %s, %s", old, orderOf(s, r, place))}
	}
}
