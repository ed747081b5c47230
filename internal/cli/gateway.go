package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/protocol"
)

func (p *program) gatewayCommand() *cobra.Command {
	list := p.withJSON(&cobra.Command{
		Use: "list", Short: "List the gateways that drains wait for", Args: cobra.NoArgs,
		RunE: p.remotely(func(ctx context.Context, c remote, _ []string) error {
			status, err := c.Status(ctx, "")
			if err != nil {
				return err
			}
			return show(p, status.Gateways, func() { p.printTable(gatewayTable(status.Gateways)) })
		}),
	})
	return family("gateway", "List or forget gateways", list, p.steeringCommand(protocol.VerbForget))
}

func gatewayTable(gateways []client.Gateway) table {
	t := newTable("GATEWAY", "STATE", "ADDRESS", "SINCE")
	for _, g := range gateways {
		t.add(g.Name, string(g.State), g.Address, g.Since.Local().Format(time.DateTime))
	}
	return t
}
