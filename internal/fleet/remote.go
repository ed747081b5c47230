package fleet

import (
	"slices"
	"strings"
)

// Seen reports whether i's host has read its remote object back.
func (i *Instance) Seen() bool { return len(i.Observed.Remote.Outputs) > 0 }

// Provider returns the instance whose outputs stand for a resource, or nil.
func (a *App) Provider(resource string) *Instance {
	if r := a.Resources[resource]; r != nil {
		for _, i := range slices.Backward(r.Instances) {
			if i.Ready() && !i.Retired() {
				return i
			}
		}
	}
	return nil
}

// Output returns the present value of one of a spec's inputs, if it has one.
func (a *App) Output(input string) (value string, ok bool) {
	resource, key, _ := strings.Cut(input, ".")
	if provider := a.Provider(resource); provider != nil {
		value, ok = provider.Observed.Remote.Outputs[key]
	}
	return value, ok
}

// Users returns the instances that would still send work to a remote instance that
// has been replaced, because they were started with its outputs.
func (s *State) Users(i *Instance) (users []*Instance) {
	app := s.Apps[i.App]
	if !s.SpecOf(i).Remote() || app.Provider(i.Resource) == nil {
		return nil
	}
	return slices.DeleteFunc(app.Instances(), func(user *Instance) bool {
		for key, value := range i.Observed.Remote.Outputs {
			input := i.Resource + "." + key
			had, uses := user.Inputs[input]
			if now, _ := app.Output(input); uses && had == value && had != now {
				return user.Ended() || s.Silent(user.Host)
			}
		}
		return true
	})
}
