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

// withWait gives a cordon's --wait its second meaning: stay until the host is drained.
func (p *program) withWait(command *cobra.Command, act action) action {
	var limit followFlags
	limit.registerTimeout(command, 24*time.Hour, "how long --wait waits in all")
	command.Flag("wait").Usage += ", and wait until the host is drained"
	command.Example = "  drover cordon gpu-3 --owner reboots --wait && reboot"
	return func(ctx context.Context, c remote, request protocol.Command) error {
		if !request.InTurn {
			return act(ctx, c, request)
		}
		ctx, cancel := limit.bound(ctx)
		defer cancel()
		return p.cordonAndWait(ctx, c, request)
	}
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
	for _, outage := range drainage.Outages {
		view.line(yellow, "!", outage)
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
