package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/daemon"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// successorWait is how long a gateway goes on serving once USR2 has said that a successor
// is coming. That is how a service manager restarts it, which cannot start the successor first.
const successorWait = 30 * time.Second

type serveFlags struct {
	serviceFlags
	host             daemon.Host
	labels           []string
	addr, healthAddr string
}

func (p *program) serveCommand() *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:   "serve SERVICE...",
		Short: "Run the named services against an existing NATS",
		Long: `Serve runs any of these services: ` + strings.Join(daemon.ServiceNames, ", ") + `.
A fleet needs a planner and a reporter, and each host a provisioner and a
healthcheck. Routes need at least one gateway. Stopping a provisioner stops no
instance. A gateway that is stopped finishes its requests first, unless it gets
a second signal. So does a tunnel, which a host that gateways cannot dial needs.
Access lets hosts and subscribers in, and runs with every planner.

A gateway that is served alone takes its port from one that is running with the
same folder, name and address, which then finishes its requests and exits.`,
		Args: cobra.MatchAll(cobra.MinimumNArgs(1), cobra.OnlyValidArgs), ValidArgs: daemon.ServiceNames,
		RunE: func(command *cobra.Command, args []string) error { return p.serve(command.Context(), args, &flags) },
	}
	machine, _ := os.Hostname()
	machine, _, _ = strings.Cut(machine, ".")
	set := command.Flags()
	set.StringVar(&flags.host.Name, "host", machine, "this host's `NAME`")
	set.StringArrayVar(&flags.labels, "label", nil, "a label of this host, as `KEY=VALUE`; may be repeated")
	set.StringSliceVar(&flags.host.Drivers, "drivers", []string{manifest.DriverProcess}, "the drivers that this host offers")
	set.StringVar(&flags.host.Address, "advertise", "127.0.0.1", "the `IP` address that this host's instances listen on")
	set.BoolVar(&flags.host.Tunnelled, "tunnel", false, "have gateways reach this host through its tunnel service; implied if that is served too")
	set.StringVar(&flags.gateway.Name, "name", "", "the gateway's `NAME` (default: that of --host)")
	set.StringVar(&flags.addr, "addr", "", "where the gateway listens (default "+defaultGatewayAddr+"); without a gateway, the API; without either, /healthz")
	set.StringVar(&flags.healthAddr, "health-addr", "127.0.0.1:0", "where to answer /healthz, /readyz and /metrics; port 0 picks a free one")
	flags.api.register(command, "", "where the HTTP API listens (default: --addr without a gateway, or "+defaultAPIAddr+")")
	flags.gateway.register(command)
	flags.register(command)
	return command
}

func (p *program) serve(ctx context.Context, chosen []string, flags *serveFlags) (err error) {
	if flags.host.Labels, err = pairs("label", flags.labels); err != nil {
		return err
	}
	if err := names.Check("host", flags.host.Name); err != nil {
		return badUsage(err)
	}
	if ip, err := netip.ParseAddr(flags.host.Address); err != nil || ip.IsUnspecified() {
		return badUsage(fmt.Errorf("--advertise %.80q: give the one IP address at which this host's instances can be reached", flags.host.Address))
	}
	url, err := p.natsURL()
	if err != nil {
		return fleetError(err)
	}
	if err := flags.complete(p); err != nil {
		return err
	}
	defer flags.Telemetry.Close()
	config := daemon.ServeConfig{Config: flags.Config, NATS: url, Services: chosen, Host: flags.host, HealthAddr: flags.healthAddr}
	ctx, abort, stop := untilSignalled(ctx, config.HandsOver())
	defer stop()
	config.Abort = abort
	if err := config.CheckUser(); err != nil {
		return badUsage(err)
	}
	// --addr goes to the first of these that the process runs.
	switch {
	case config.Runs("gateway"):
		config.Gateway.Addr = cmp.Or(flags.addr, defaultGatewayAddr)
	case config.Runs("api"):
		config.API.Addr = cmp.Or(config.API.Addr, flags.addr)
	default:
		config.HealthAddr = cmp.Or(flags.addr, config.HealthAddr)
	}
	config.API.Addr = cmp.Or(config.API.Addr, defaultAPIAddr)
	config.Gateway.Name = cmp.Or(config.Gateway.Name, config.Host.Name)
	return failure(daemon.Serve(ctx, config))
}

// untilSignalled returns a context that ends at the first signal to stop, and a
// channel that closes at the second.
func untilSignalled(parent context.Context, handsOver bool) (ctx context.Context, again <-chan struct{}, release func()) {
	which := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// Catching a signal that is ignored would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		which = append(which, syscall.SIGHUP)
	}
	first, again, release := stopSignals(which...)
	restart := make(chan os.Signal, 1)
	if handsOver {
		signal.Notify(restart, syscall.SIGUSR2)
	}
	ctx, cancel := context.WithCancel(parent)
	go func() {
		defer cancel()
		select {
		case <-first:
		case <-restart:
			select {
			case <-first:
			case <-time.After(successorWait):
			}
		}
	}()
	return ctx, again, release
}
