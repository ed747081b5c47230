package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/lifecycle"
	"github.com/drover-fleet/drover/internal/planning/placement"
	"github.com/drover-fleet/drover/internal/text/plain"
)

// steadyProvider returns the instance that an input comes from, unless there is
// none or another is about to take its place.
func steadyProvider(app *fleet.App, input string) *fleet.Instance {
	resource, _, _ := strings.Cut(input, ".")
	coming := func(i *fleet.Instance) bool { return i.Pending() && !i.Broken() }
	if provider := app.Provider(resource); provider != nil && !slices.ContainsFunc(app.Resources[resource].Instances, coming) {
		return provider
	}
	return nil
}

// MissingOutput names an output that a spec uses and its resource does not give, or "".
func MissingOutput(app *fleet.App, spec *fleet.Spec) string {
	for _, input := range spec.Uses {
		provider := steadyProvider(app, input)
		if _, ok := app.Output(input); !ok && provider != nil {
			resource, key, _ := strings.Cut(input, ".")
			return fmt.Sprintf("it uses ${resources.%s.outputs.%s}, and the outputs of %[1]s are %[3]s",
				resource, key, plain.List(slices.Sorted(maps.Keys(provider.Observed.Remote.Outputs))))
		}
	}
	return ""
}

// lacking says why a spec's inputs cannot all be given a value now, or "".
func lacking(app *fleet.App, spec *fleet.Spec) string {
	for _, input := range spec.Uses {
		if resource, _, _ := strings.Cut(input, "."); app.Provider(resource) == nil {
			return "it needs the outputs of " + resource + ", which is not in service"
		}
	}
	if len(placement.InputsOf(app, spec)) < len(spec.Uses) {
		return "an output that it uses has no value"
	}
	return ""
}

// OutdatedBy returns the instance whose outputs are no longer those that i was
// started with, or nil.
func OutdatedBy(s *fleet.State, i *fleet.Instance) *fleet.Instance {
	app := s.Apps[i.App]
	for _, input := range s.SpecOf(i).Uses {
		value, ok := app.Output(input)
		if provider := steadyProvider(app, input); provider != nil && (!ok || value != i.Inputs[input]) {
			return provider
		}
	}
	return nil
}

// refresh stages a twin for each instance whose inputs have changed. No plan can
// foresee that, so the release that changed them, if any, takes the resource on now.
func (r *round) refresh(res *fleet.Resource) {
	if res.Spec == "" || res.Course == fleet.Removing || res.Course == fleet.Halted {
		return
	}
	for _, i := range slices.Clone(res.Instances) {
		if len(i.Inputs) == 0 || !i.Ready() || i.Retired() || i.Surplus {
			continue
		}
		provider := OutdatedBy(r.State, i)
		named := r.release != nil && slices.Contains(r.release.Scope.Only, res.Name)
		if provider == nil || r.Successor(i) != nil || r.SpecOf(i).Protected && !named {
			continue
		}
		release := ""
		if r.release != nil && r.release.Phase != fleet.Settling && (res.Course != "" || r.app.Resources[provider.Resource].Course != "") {
			if release = r.release.ID; res.Course == "" {
				if res.Course = fleet.Forward; r.release.Phase == fleet.RollingBack {
					res.Course = fleet.Back
				}
				r.Put(res)
			}
		}
		lifecycle.Stage(r.Draft, res, r.SpecOf(i), placement.InPlaceOf(i), i.ID, release)
	}
}
