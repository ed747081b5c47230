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
	events.Diff
	Steps   []PlanStep        `json:"steps"`
	LeftOut []events.Omission `json:"left_out"`
}

// A PlanStep is what would happen to one place of a resource.
type PlanStep struct {
	Resource string `json:"resource"`
	// Action is run, add, replace, update or remove.
	Action string `json:"action"`
	Host   string `json:"host"`
	// Instance is the instance that is there now, if any.
	Instance    string `json:"instance,omitempty"`
	Description string `json:"description"`
}

// Preview returns the plan that a release of m would begin with. It changes nothing.
func Preview(s *fleet.State, m *manifest.Manifest, scope fleet.Scope) (Plan, error) {
	app := s.Apps[m.App]
	if app == nil {
		app = &fleet.App{Name: m.App}
	}
	p, err := makePlan(s, app, goal{kind: events.Apply, specs: specsFrom(m), scope: scope})
	if err != nil {
		return Plan{}, err
	}
	view := Plan{App: m.App, Diff: p.diff, Steps: []PlanStep{}, LeftOut: append([]events.Omission{}, p.leftOut...)}
	for _, r := range p.rolls {
		for _, i := range r.keep {
			if len(manifest.Compare(s.SpecOf(i).Resource, r.spec.Resource)) > 0 {
				view.add(s, PlanStep{r.resource, "update", i.Host, i.ID, "update the settings of " + label(i) + ", with no restart"})
			}
		}
		for _, place := range r.stage {
			view.add(s, describeSlot(r, place))
		}
	}
	for _, r := range p.rolls {
		for _, i := range r.surplus {
			view.add(s, PlanStep{r.resource, "remove", i.Host, i.ID, "remove " + label(i)})
		}
	}
	return view, nil
}

func (p *Plan) add(s *fleet.State, step PlanStep) {
	if s.Silent(step.Host) {
		step.Description += ", when that host is no longer silent"
	}
	p.Steps = append(p.Steps, step)
}

func describeSlot(r roll, place slot) PlanStep {
	switch old := place.replaces; {
	case r.spec.Kind == manifest.Job:
		return PlanStep{r.resource, "run", place.host, "", fmt.Sprintf("run %s on %s", r.resource, place.host)}
	case old == nil:
		return PlanStep{r.resource, "add", place.host, "", fmt.Sprintf("start %s on %s", r.resource, place.host)}
	case old.Host != place.host:
		return PlanStep{r.resource, "replace", place.host, old.ID, fmt.Sprintf("move %s to %s, %s", label(old), place.host, r.spec.Rollout.Order)}
	default:
		return PlanStep{r.resource, "replace", place.host, old.ID, fmt.Sprintf("replace %s, %s", label(old), r.spec.Rollout.Order)}
	}
}
