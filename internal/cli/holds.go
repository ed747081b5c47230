package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
)

func (p *program) pauseCommand() *cobra.Command {
	return p.order("paused", hostNames, func(host string) protocol.Command { return protocol.Command{Verb: protocol.VerbPause, Host: host} }, &cobra.Command{
		Use: "pause HOST", Short: "Send a host no new work and no release, until it is unpaused",
		Long: `Pause holds a host: work that it has admitted finishes, new work goes elsewhere,
and nothing there is stopped. Releases pass over it and end partial, and it
catches up when it is unpaused. A pause never expires.`,
	})
}

func (p *program) unpauseCommand() *cobra.Command {
	return p.order("unpaused", hostNames, func(host string) protocol.Command { return protocol.Command{Verb: protocol.VerbUnpause, Host: host} }, &cobra.Command{
		Use: "unpause HOST", Short: "End a host's pause",
	})
}

// withOwner adds the flag that says whose cordon is meant.
func withOwner(command *cobra.Command, owner *string) *cobra.Command {
	command.Flags().StringVar(owner, "owner", "", "whose cordon it is; each owner's is separate")
	command.PreRunE = func(*cobra.Command, []string) error {
		if *owner == "" {
			return errors.New("say whose cordon it is with --owner")
		}
		return planning.CheckOwner(*owner)
	}
	return command
}

func (p *program) uncordonCommand() *cobra.Command {
	var owner string
	return withOwner(p.order("uncordoned", hostNames, func(host string) protocol.Command {
		return protocol.Command{Verb: protocol.VerbUncordon, Host: host, Owner: owner}
	}, &cobra.Command{Use: "uncordon HOST --owner OWNER", Short: "Remove one owner's cordon from a host"}), &owner)
}

func (p *program) cordonCommand() *cobra.Command {
	request := protocol.Command{Verb: protocol.VerbCordon}
	var limit followFlags
	command := &cobra.Command{
		Use: "cordon HOST --owner OWNER", Short: "Send a host no new work for a time, as before a reboot",
		Long: `Cordon holds a host as a pause does, until its owner removes it or its TTL runs
out. Running it again renews it.

With --wait it first waits its turn within each resource's batch, keeps the cordon
renewed, and returns when every instance there is drained. It exits with 1 if one
is still busy at its drain deadline.`,
		Example: "  drover cordon gpu-3 --owner reboots --wait && reboot",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: p.complete(hostNames),
		RunE: p.remotely(func(ctx context.Context, c remote, args []string) error {
			if request.Host = args[0]; request.TTL < time.Second {
				return badUsage(fmt.Errorf("--ttl %s: it must be at least 1s", request.TTL))
			}
			if !request.InTurn {
				return p.command(ctx, c, request, fmt.Sprintf("cordoned %s for %s", request.Host, request.TTL))
			}
			ctx, cancel := limit.bound(ctx)
			defer cancel()
			return p.cordonAndWait(ctx, c, request)
		}),
	}
	set := command.Flags()
	set.DurationVar(&request.TTL, "ttl", time.Hour, "how long the cordon lasts unless it is renewed")
	set.StringVar(&request.Reason, "reason", "", "why, for others to read")
	set.BoolVar(&request.InTurn, "wait", false, "take turns with other hosts, and wait until the host is drained")
	limit.registerTimeout(command, 24*time.Hour, "how long --wait waits in all")
	return withOwner(command, &request.Owner)
}

// cordonAndWait keeps a cordon renewed until its host is drained.
func (p *program) cordonAndWait(ctx context.Context, c remote, request protocol.Command) error {
	if err := c.Command(ctx, request); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	renewing := make(chan struct{})
	go func() {
		defer close(renewing)
		renew(ctx, c, request)
	}()
	view := newProgress(p.stderr)
	drainage, err := c.AwaitDrainage(ctx, request.Host, request.Owner, func(d client.Drainage) { view.wait(d.WaitingFor) })
	view.wait(nil)
	cancel()
	<-renewing
	if drainage.Failure != "" {
		return failure(errors.New(drainage.Failure))
	}
	if err == nil {
		p.print(fmt.Sprintf("%s is drained, and cordoned for %s; `drover uncordon %[1]s --owner %[3]s` reopens it", request.Host, request.TTL, request.Owner))
	}
	return err
}

func renew(ctx context.Context, c remote, request protocol.Command) {
	request.Verb = protocol.VerbRenew
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(request.TTL, planning.QueueTTL) / 3):
			// A renewal that fails for long enough shows as a cordon that is gone.
			_ = c.Command(ctx, request)
		}
	}
}
