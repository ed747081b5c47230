package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/daemon"
	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/services/gateway"
)

const defaultGatewayAddr = "127.0.0.1:8080"

// gatewayFlags are the settings of a gateway, under `up` and `serve` alike.
type gatewayFlags struct {
	certFiles, keyFiles, proxies []string
	tunnelAddr, tunnelAdvertise  string
	linger                       time.Duration
}

func (f *gatewayFlags) register(command *cobra.Command, linger time.Duration) {
	set := command.Flags()
	set.StringArrayVar(&f.certFiles, "tls-cert", nil, "a certificate `FILE` for the gateway to speak TLS with; may be repeated")
	set.StringArrayVar(&f.keyFiles, "tls-key", nil, "the key `FILE` of each --tls-cert")
	set.StringSliceVar(&f.proxies, "trusted-proxy", nil, "believe the forwarding headers of peers in this `CIDR`; may be repeated")
	set.StringVar(&f.tunnelAddr, "tunnel-addr", "", "where the gateway takes tunnels from hosts that it cannot dial (default: it takes none)")
	set.StringVar(&f.tunnelAdvertise, "tunnel-advertise", "", "the `HOST:PORT` at which hosts reach --tunnel-addr (default: that address)")
	set.DurationVar(&f.linger, "linger", linger, "how long a gateway or tunnel that is shutting down lets its requests finish")
}

// config checks the flags, and listens.
func (f *gatewayFlags) config(name, flag, addr string) (config gateway.Config, err error) {
	config = gateway.Config{Name: name, Linger: f.linger}
	if len(f.certFiles) != len(f.keyFiles) {
		return config, badUsage(errors.New("give one --tls-key for each --tls-cert"))
	}
	for n, file := range f.certFiles {
		config.Certificates = append(config.Certificates, gateway.KeyPair{CertFile: file, KeyFile: f.keyFiles[n]})
	}
	for _, text := range f.proxies {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return config, badUsage(fmt.Errorf("--trusted-proxy %.80q: write a range such as 10.0.0.0/8", text))
		}
		config.TrustedProxies = append(config.TrustedProxies, prefix)
	}
	if config.Listener, err = net.Listen("tcp", addr); err != nil {
		return config, failure(fmt.Errorf("starting the gateway: %w; %s chooses another address", err, flag))
	}
	if config.Tunnels, config.TunnelAddress, err = f.listenForTunnels(); err != nil {
		config.Close()
	}
	return config, err
}

func gatewayURL(config gateway.Config) string {
	if len(config.Certificates) > 0 {
		return "https://" + config.Listener.Addr().String()
	}
	return "http://" + config.Listener.Addr().String()
}

func (f *serviceFlags) gateway(config gateway.Config, abort <-chan struct{}) daemon.Service {
	return daemon.Service{Name: "gateway", StopsFirst: true, Run: func(ctx context.Context, conn *bus.Conn, log *slog.Logger, ready func()) error {
		config.Conn, config.Dir = conn, filepath.Join(f.dir, "gateways", config.Name)
		config.Abort, config.Log, config.Ready = abort, log, ready
		config.Telemetry = f.telemetry.Sink("gateway", "")
		return gateway.Run(ctx, config)
	}}
}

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
	forget := p.order("forgot", gatewayNames, func(name string) protocol.Command { return protocol.Command{Verb: protocol.VerbForget, Gateway: name} }, &cobra.Command{
		Use: "forget GATEWAY", Short: "Stop waiting for a gateway that is gone for good",
		Long: `A silent gateway may still be routing, so it holds up the drains of the instances
that it was offered. Forget it only when it is really gone: any requests that it
still has are cut. If it returns, it joins again.`,
	})
	return family("gateway", "List or forget gateways", list, forget)
}

func gatewayTable(gateways []client.Gateway) table {
	t := newTable("GATEWAY", "STATE", "ADDRESS", "SINCE")
	for _, g := range gateways {
		t.add(g.Name, string(g.State), g.Address, g.Since.Local().Format(time.DateTime))
	}
	return t
}
