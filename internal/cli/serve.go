package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/auth/credentials"
	"github.com/drover-fleet/drover/internal/daemon"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/pkg/manifest"
)

var serviceNames = []string{"planner", "provisioner", "healthcheck", "reporter", "gateway", "api", "tunnel", "webhooks", "access"}

type serveFlags struct {
	serviceFlags
	host                   hostIdentity
	labels                 []string
	gatewayFlags           gatewayFlags
	api                    apiFlags
	name, addr, healthAddr string
}

func (p *program) serveCommand() *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:   "serve SERVICE...",
		Short: "Run the named services against an existing NATS",
		Long: `Serve runs any of these services: ` + strings.Join(serviceNames, ", ") + `.
A fleet needs a planner and a reporter, and each host a provisioner and a
healthcheck. Routes need at least one gateway. Stopping a provisioner stops no
instance. A gateway that is stopped finishes its requests first, unless it gets
a second signal. So does a tunnel, which a host that gateways cannot dial needs.
Access lets hosts and subscribers in, and runs with every planner.`,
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
	set.BoolVar(&flags.host.tunnelled, "tunnel", false, "have gateways reach this host through its tunnel service; implied if that is served too")
	set.StringVar(&flags.name, "name", "", "the gateway's `NAME` (default: that of --host)")
	set.StringVar(&flags.addr, "addr", "", "where the gateway listens (default "+defaultGatewayAddr+"); without a gateway, the API; without either, /healthz")
	set.StringVar(&flags.healthAddr, "health-addr", "127.0.0.1:0", "where to answer /healthz, /readyz and /metrics; port 0 picks a free one")
	flags.api.register(command, "", "where the HTTP API listens (default: --addr without a gateway, or "+defaultAPIAddr+")")
	flags.gatewayFlags.register(command, 90*time.Minute)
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
	defer flags.telemetry.Close()
	flags.host.tunnelled = flags.host.tunnelled || slices.Contains(chosen, "tunnel")
	if slices.Contains(chosen, "planner") && !slices.Contains(chosen, "access") {
		chosen = append(chosen, "access")
	}
	if slices.Contains(chosen, "provisioner") {
		flags.host.admitted = make(chan struct{})
	}
	user := login(url).Username()
	if err := checkUser(user, chosen, flags.host.name); err != nil {
		return badUsage(err)
	}
	services := slices.DeleteFunc([]daemon.Service{
		flags.access(url), flags.planner(), flags.reporter(), flags.webhooks(), flags.provisioner(flags.host), flags.healthcheck(flags.host),
	}, func(s daemon.Service) bool { return !slices.Contains(chosen, s.Name) })
	ctx, abort, stop := untilSignalled(ctx)
	defer stop()
	if slices.Contains(chosen, "tunnel") {
		services = append(services, flags.tunnel(flags.host, flags.gatewayFlags.linger, abort))
	}
	if slices.Contains(chosen, "gateway") {
		config, err := flags.gatewayFlags.config(cmp.Or(flags.name, flags.host.name), "--addr", cmp.Or(flags.addr, defaultGatewayAddr))
		if err != nil {
			return err
		}
		defer config.Close()
		services = append(services, flags.gateway(config, abort))
		flags.log.Info("the gateway listens", "url", gatewayURL(config))
		flags.addr = ""
	}
	mux := http.NewServeMux()
	if slices.Contains(chosen, "api") {
		web, err := flags.api.listen(cmp.Or(flags.api.addr, flags.addr, defaultAPIAddr))
		if err != nil {
			return err
		}
		defer web.close()
		services, mux, flags.addr = append(services, web.service(flags.apiMetrics)), web.health, ""
		flags.log.Info("the API listens", "url", web.url())
	}
	mux.Handle("GET /metrics", flags.metrics())
	flags.healthAddr = cmp.Or(flags.addr, flags.healthAddr)
	health, err := net.Listen("tcp", flags.healthAddr)
	if err != nil {
		return failure(fmt.Errorf("listening for /healthz: %w", err))
	}
	flags.log.Info("starting", "services", strings.Join(chosen, ","), "nats", withoutCredentials(url), "addr", health.Addr().String())
	return failure(daemon.Run(ctx, daemon.Config{
		NATS: url, Options: flags.natsOptions, Confined: user != credentials.ControlUser,
		Services: services, Health: health, Mux: mux, Log: flags.log, Ready: func() { flags.log.Info("ready") },
	}))
}

// checkUser refuses services that a host's or a subscriber's credentials cannot run.
func checkUser(user string, services []string, host string) error {
	own := credentials.Holder{Role: credentials.Host, Name: host}.User()
	for _, service := range services {
		switch ofHost := service == "provisioner" || service == "healthcheck" || service == "tunnel"; {
		case !credentials.Limited(user):
		case !ofHost:
			return fmt.Errorf("the %s needs the control plane's credentials, and these are %s's", service, user)
		case user != own:
			return fmt.Errorf("--host is %s, and the credentials are %s's", host, user)
		}
	}
	return nil
}

// untilSignalled returns a context that ends at the first signal to stop, and a
// channel that closes at the second.
func untilSignalled(parent context.Context) (ctx context.Context, again <-chan struct{}, release func()) {
	signals, second := make(chan os.Signal, 2), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(parent)
	go func() {
		<-signals
		cancel()
		<-signals
		close(second)
	}()
	return ctx, second, func() {
		signal.Stop(signals)
		close(signals)
	}
}
