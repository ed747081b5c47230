package cli

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/fleet"
)

// complete offers the shell names from the fleet for a command's first argument.
func (p *program) complete(names func(*fleet.State) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		var found []string
		if c, err := p.connect(); err == nil {
			defer c.Close()
			if state, err := c.State(command.Context()); err == nil && len(args) == 0 {
				found = names(state)
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

func appNames(s *fleet.State) []string      { return slices.Sorted(maps.Keys(s.Apps)) }
func hostNames(s *fleet.State) []string     { return slices.Sorted(maps.Keys(s.Hosts)) }
func gatewayNames(s *fleet.State) []string  { return slices.Sorted(maps.Keys(s.Gateways)) }
func instanceNames(s *fleet.State) []string { return slices.Sorted(maps.Keys(s.Instances)) }

func releaseNames(s *fleet.State) (names []string) {
	for app := range fleet.Sorted(s.Apps) {
		names = slices.AppendSeq(names, maps.Keys(app.Releases))
	}
	return names
}

func resourceNames(s *fleet.State) (names []string) {
	for app := range fleet.Sorted(s.Apps) {
		for name := range app.Resources {
			names = append(names, app.Name+"/"+name)
		}
	}
	return names
}
