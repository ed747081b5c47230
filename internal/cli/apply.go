package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/client"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/pkg/events"
)

type applyFlags struct {
	releaseFlags
	follow      followFlags
	data        events.ManifestChanged
	eventSource string
	sequence    int64
}

func (p *program) applyCommand() *cobra.Command {
	var flags applyFlags
	command := &cobra.Command{
		Use:   "apply",
		Short: "Release a manifest and follow the release",
		Long: `Apply uploads a manifest's local artifacts, publishes a manifest-changed event
and follows the release. Killing it does not affect the release.`,
		Args: cobra.NoArgs,
		PreRun: func(command *cobra.Command, _ []string) {
			if command.Flags().Changed("sequence") {
				flags.data.Source.Sequence = &flags.sequence
			}
		},
		RunE: p.withBundle(&flags.manifestFlags, func(ctx context.Context, c client.Client, b *bundle) error {
			return p.apply(ctx, c, b, &flags)
		}),
	}
	flags.register(command)
	flags.follow.register(command, true)
	set := command.Flags()
	set.Int64Var(&flags.sequence, "sequence", 0, "a rising number, such as CI's run number; a lower one than before is rejected")
	set.BoolVar(&flags.data.ResetSequence, "reset-sequence", false, "accept a lower sequence, and go on from it")
	set.StringVar(&flags.eventSource, "source", "/drover/cli", "the event's source, within which sequences are compared")
	set.StringVar(&flags.data.Source.Commit, "commit", "", "the commit to name in the report")
	set.StringVar(&flags.data.Source.Branch, "branch", "", "the branch to name in the report")
	return p.withJSON(command)
}

func (p *program) apply(ctx context.Context, c client.Client, b *bundle, flags *applyFlags) error {
	ctx, cancel := flags.follow.bound(ctx)
	defer cancel()
	state, err := c.State(ctx)
	if err != nil {
		return err
	}
	// A mistyped name is the user's to mend. All else is the planner's to judge.
	_, err = planning.Preview(state, b.Manifest, flags.scope)
	if _, outOfScope := errors.AsType[planning.ScopeError](err); outOfScope {
		return err
	}
	// The event waits in the stream for a planner, even for a fleet's first.
	if err := c.Provision(ctx); err != nil {
		return err
	}
	if err := b.upload(ctx, c); err != nil {
		return err
	}
	flags.data.Only, flags.data.Hosts = flags.scope.Only, flags.scope.Hosts
	trail, err := c.Submit(ctx, flags.eventSource, b.Manifest, flags.data)
	if err != nil {
		return err
	}
	return p.follow(ctx, c, trail, &flags.follow)
}
