package cli

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/daemon"
	"github.com/drover-fleet/drover/internal/names"
	"github.com/drover-fleet/drover/pkg/manifest"
)

var serviceNames = []string{"planner", "provisioner", "healthcheck", "reporter"}

type serveFlags struct {
	serviceFlags
	host   hostIdentity
	labels []string
	addr   string
}

func (p *program) serveCommand() *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:   "serve SERVICE...",
		Short: "Run the named services against an existing NATS",
		Long: `Serve runs any of these services: ` + strings.Join(serviceNames, ", ") + `.
A fleet needs a planner and a reporter, and each host a provisioner and a
healthcheck. Stopping a provisioner stops no instance.`,
		Args: cobra.MatchAll(cobra.MinimumNArgs(1), cobra.OnlyValidArgs), ValidArgs: serviceNames,
		RunE: func(command *cobra.Command, args []string) error { return p.serve(command.Context(), args, &flags) },
	}
	machine, _ := os.Hostname()
	machine, _, _ = strings.Cut(machine, ".")
	set := command.Flags()
	set.StringVar(&flags.host.name, "host", machine, "this host's `NAME`")
	set.StringArrayVar(&flags.labels, "label", nil, "a label of this host, as `KEY=VALUE`; may be repeated")
	set.StringSliceVar(&flags.host.drivers, "drivers", []string{manifest.DriverProcess}, "the drivers that this host offers")
	set.StringVar(&flags.host.address, "advertise", "127.0.0.1", "the `IP` address that this host's instances listen on")
	set.StringVar(&flags.addr, "addr", "127.0.0.1:0", "where to answer /healthz and /readyz; port 0 picks a free one")
	flags.register(command)
	return command
}

func (p *program) serve(ctx context.Context, chosen []string, flags *serveFlags) (err error) {
	if flags.host.labels, err = pairs("label", flags.labels); err != nil {
		return err
	}
	if err := names.Check("host", flags.host.name); err != nil {
		return badUsage(err)
	}
	if ip, err := netip.ParseAddr(flags.host.address); err != nil || ip.IsUnspecified() {
		return badUsage(fmt.Errorf("--advertise %.80q: give the one IP address at which this host's instances can be reached", flags.host.address))
	}
	url, err := p.natsURL()
	if err != nil {
		return fleetError(err)
	}
	if err := flags.check(p); err != nil {
		return err
	}
	services := slices.DeleteFunc([]daemon.Service{
		flags.planner(), flags.reporter(), flags.provisioner(flags.host), flags.healthcheck(flags.host),
	}, func(s daemon.Service) bool { return !slices.Contains(chosen, s.Name) })
	health, err := net.Listen("tcp", flags.addr)
	if err != nil {
		return failure(fmt.Errorf("--addr: %w", err))
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	flags.log.Info("starting", "services", strings.Join(chosen, ","), "nats", withoutCredentials(url), "addr", health.Addr().String())
	return failure(daemon.Run(ctx, daemon.Config{
		NATS: url, Services: services, Health: health, Log: flags.log, Ready: func() { flags.log.Info("ready") },
	}))
}
