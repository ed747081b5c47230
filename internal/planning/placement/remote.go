package placement

import (
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
)

// InputsOf returns the values that a spec's ${resources.NAME.outputs.KEY} have now.
func InputsOf(app *fleet.App, spec *fleet.Spec) (values map[string]string) {
	for _, input := range spec.Uses {
		if value, ok := app.Output(input); ok {
			if values == nil {
				values = map[string]string{}
			}
			values[input] = value
		}
	}
	return values
}

// Holder returns the instance whose remote object a new one of spec would take over
// on a host, or nil. That is the one it replaces, or else one that is on its way out.
func Holder(s *fleet.State, resource string, spec *fleet.Spec, host string, replaces *fleet.Instance) *fleet.Instance {
	app := s.Apps[spec.App]
	if !spec.Remote() || app == nil || app.Resources[resource] == nil {
		return nil
	}
	fits := func(old *fleet.Instance) bool {
		if old == nil || old.Staged() || old.Stopping() {
			return false
		}
		// Only its own host can tell what has come of a call that may be under way.
		if old.Host != host && (!old.Ready() || old.Broken()) {
			return false
		}
		was := s.SpecOf(old)
		return was.UpdatesTo(spec.Resource) || was.Hash == spec.Hash && !old.Broken() && maps.Equal(old.Inputs, InputsOf(app, spec))
	}
	if fits(replaces) {
		return replaces
	}
	for _, old := range slices.Backward(app.Resources[resource].Instances) {
		if old.Retired() && fits(old) {
			return old
		}
	}
	return nil
}

// HolderFor is [Holder] for a staged instance.
func HolderFor(s *fleet.State, i *fleet.Instance) *fleet.Instance {
	return Holder(s, i.Resource, s.SpecOf(i), i.Host, s.Instances[i.Replaces])
}
