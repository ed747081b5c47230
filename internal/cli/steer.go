package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/names"
)

// releasing completes a command that begins a release of APP[/RESOURCE] and
// follows it.
func (p *program) releasing(verb protocol.Verb, command *cobra.Command) *cobra.Command {
	var flags followFlags
	request := protocol.Command{Verb: verb, TraceParent: ciTraceParent()}
	command.Args, command.ValidArgsFunction = cobra.ExactArgs(1), p.complete(appNames)
	command.RunE = p.remotely(func(ctx context.Context, c remote, args []string) error {
		ctx, cancel := flags.bound(ctx)
		defer cancel()
		app, resource, narrowed := strings.Cut(args[0], "/")
		if err := names.Check("app", app); err != nil {
			return badUsage(err)
		}
		if request.App = app; narrowed {
			request.Only = append(request.Only, resource)
		}
		trail, err := c.Begin(ctx, request)
		if err != nil {
			return err
		}
		return p.follow(ctx, c, trail, &flags)
	})
	command.Flags().StringSliceVar(&request.Only, "only", nil, "act only on this `RESOURCE`, even if it is protected; may be repeated")
	flags.register(command, true)
	return p.withJSON(command)
}

func (p *program) rollbackCommand() *cobra.Command {
	return p.releasing(protocol.VerbRollback, &cobra.Command{
		Use:   "rollback APP",
		Short: "Take an app back to its previous good release",
		Long: `Rollback undoes an app's latest release, and each further one goes a release
further back. While a release is running, or after one was left half done, it
returns to the last good release. It is refused while another rollback is undoing
a release. Jobs are left alone.`,
	})
}

func (p *program) restartCommand() *cobra.Command {
	return p.releasing(protocol.VerbRestart, &cobra.Command{
		Use: "restart APP[/RESOURCE]", Short: "Replace instances with the same config, as for a rotated secret",
	})
}

func (p *program) destroyCommand() *cobra.Command {
	var yes bool
	command := p.releasing(protocol.VerbDestroy, &cobra.Command{
		Use: "destroy APP --yes", Short: "Drain and remove all of an app's resources",
		PreRunE: func(_ *cobra.Command, args []string) error {
			if !yes {
				return badUsage(fmt.Errorf("destroy stops every instance of %s; add --yes to go ahead", args[0]))
			}
			return nil
		},
	})
	command.Flags().BoolVar(&yes, "yes", false, "go ahead")
	return command
}

// order completes a command that gives the planner an order about its one argument.
func (p *program) order(done string, names lister, request func(string) protocol.Command, command *cobra.Command) *cobra.Command {
	command.Args, command.ValidArgsFunction = cobra.ExactArgs(1), p.complete(names)
	command.RunE = p.remotely(func(ctx context.Context, c remote, args []string) error {
		return p.command(ctx, c, request(args[0]), done+" "+args[0])
	})
	return command
}

func (p *program) cancelCommand() *cobra.Command {
	return p.order("cancelled", releaseNames, func(id string) protocol.Command { return protocol.Command{Verb: protocol.VerbCancel, Release: id} }, &cobra.Command{
		Use: "cancel RELEASE", Short: "End a release, revert its canaries, and leave the rest where it is",
	})
}

func (p *program) promoteCommand() *cobra.Command {
	return p.order("promoted", releaseNames, func(id string) protocol.Command { return protocol.Command{Verb: protocol.VerbPromote, Release: id} }, &cobra.Command{
		Use: "promote RELEASE", Short: "Let a release go on past its healthy canaries",
	})
}

func (p *program) forceCommand() *cobra.Command {
	return p.order("forced", instanceNames, func(id string) protocol.Command { return protocol.Command{Verb: protocol.VerbForce, Instance: id} }, &cobra.Command{
		Use: "force INSTANCE", Short: "Stop a draining instance now, cutting its work",
	})
}

func (p *program) resolveCommand() *cobra.Command {
	var outcome, id string
	command := &cobra.Command{
		Use: "resolve INSTANCE --as OUTCOME", Short: "Settle a blocked job, endpoint or server, whose outcome nobody knows",
		Long: `Say how a blocked job ended with --as succeeded or --as failed, or run it again
with --as retry.

Say that an endpoint or a server was made with --as exists --id ID. Drover adopts
it if it bears the mark that status names. After --as absent, Drover makes it if
it is still wanted.`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: p.complete(instanceNames),
		PreRunE: func(*cobra.Command, []string) error {
			switch protocol.Outcome(outcome) {
			case protocol.OutcomeSucceeded, protocol.OutcomeFailed, protocol.OutcomeRetry, protocol.OutcomeExists, protocol.OutcomeAbsent:
				if (protocol.Outcome(outcome) == protocol.OutcomeExists) != (id != "") {
					return errors.New("--as exists needs --id, and nothing else takes it")
				}
				return nil
			}
			return errors.New("say how the job ended with --as succeeded or --as failed, or run it again with --as retry; " +
				"of an endpoint or a server, say --as exists --id ID or --as absent")
		},
		RunE: p.remotely(func(ctx context.Context, c remote, args []string) error {
			request := protocol.Command{Verb: protocol.VerbResolve, Instance: args[0], Outcome: protocol.Outcome(outcome), ID: id}
			return p.command(ctx, c, request, fmt.Sprintf("resolved %s as %s", args[0], outcome))
		}),
	}
	command.Flags().StringVar(&outcome, "as", "", "succeeded, failed or retry for a job; exists or absent for an endpoint or a server")
	command.Flags().StringVar(&id, "id", "", "the id of the endpoint or server that exists")
	return command
}

// command gives the planner a command, and prints done once it has taken effect.
func (p *program) command(ctx context.Context, c remote, request protocol.Command, done string) error {
	err := c.Command(ctx, request)
	if err == nil {
		p.print(done)
	}
	return err
}
