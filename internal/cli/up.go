package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/daemon"
	"github.com/drover-fleet/drover/internal/disk"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/api/console"
)

// maxLocalHosts keeps a mistyped --hosts from exhausting the machine.
const maxLocalHosts = 1000

// upsGateway is the name of the gateway that runs inside `up`.
const upsGateway = "local"

type upFlags struct {
	serviceFlags
	hosts                 int
	gatewayFlags          gatewayFlags
	api                   apiFlags
	natsAddr, gatewayAddr string
	natsTLS               natsTLSFlags
	keepInstances         bool
}

func (p *program) upCommand() *cobra.Command {
	var flags upFlags
	command := &cobra.Command{
		Use:   "up",
		Short: "Run a whole fleet on this machine",
		Long: `Up runs every service and a NATS server in the foreground, and writes the
settings by which other commands find them to the data folder.

Ctrl-C drains and stops the instances, and the next "up" brings them back. A
second Ctrl-C, SIGTERM or --keep-instances leaves them running, and the next
"up" adopts them.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return failure(p.up(command.Context(), &flags)) },
	}
	set := command.Flags()
	set.IntVar(&flags.hosts, "hosts", 1, "how many hosts to make, named local-1 to local-N")
	set.StringVar(&flags.natsAddr, "nats-addr", "127.0.0.1:4222", "where NATS listens; port 0 picks a free one")
	flags.api.register(command, "127.0.0.1:0", "where the HTTP API listens, with /healthz and /readyz")
	set.StringVar(&flags.gatewayAddr, "gateway-addr", defaultGatewayAddr, "where the gateway listens")
	flags.natsTLS.register(command)
	flags.gatewayFlags.register(command, 2*time.Second)
	set.BoolVar(&flags.keepInstances, "keep-instances", false, "leave the instances running on Ctrl-C")
	flags.register(command)
	return command
}

func (p *program) up(ctx context.Context, flags *upFlags) error {
	if flags.hosts < 0 || flags.hosts > maxLocalHosts {
		return badUsage(fmt.Errorf("--hosts %d: it must be from 0 to %d", flags.hosts, maxLocalHosts))
	}
	if err := flags.check(p); err != nil {
		return err
	}
	defer flags.telemetry.Close()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)

	unlock, err := disk.Lock(flags.dir)
	if err != nil {
		return fmt.Errorf("another `drover up` may be running: %w", err)
	}
	defer unlock()
	// The env file stands for a fleet that is ready.
	os.Remove(p.envFile())
	defer os.Remove(p.envFile())

	server, err := flags.startNATS()
	if err != nil {
		return err
	}
	defer server.Stop()
	// The services would try for ever with a certificate that they do not trust.
	conn, err := bus.Connect(server.URL, "up", flags.natsOptions...)
	if err != nil {
		return fmt.Errorf("connecting to NATS at %s: %w; see --nats-ca, --nats-cert and --nats-key", withoutCredentials(server.URL), err)
	}
	defer conn.Close()
	web, err := flags.api.listen(flags.api.addr)
	if err != nil {
		return err
	}
	defer web.close()
	secret, err := ownToken(ctx, conn, flags.dir)
	if err != nil {
		return fmt.Errorf("making a token: %w", err)
	}

	front, err := flags.gatewayFlags.config(upsGateway, "--gateway-addr", flags.gatewayAddr)
	if err != nil {
		return err
	}
	defer front.Close()
	settings := map[string]string{"DROVER_NATS": server.URL, "DROVER_API": web.url(), "DROVER_TOKEN": secret, "DROVER_GATEWAY": gatewayURL(front)}
	if flags.redis != "" {
		settings["DROVER_REDIS"] = flags.redis
	}
	maps.Copy(settings, flags.files)

	services, hosts := flags.services()
	services = append(services, flags.access(server.URL), flags.gateway(front, nil), web.service(flags.apiMetrics))
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ready := make(chan struct{})
	go func() {
		if received := <-signals; received == os.Interrupt && !flags.keepInstances {
			stop(p.closeHosts(ctx, conn, hosts, ready, signals))
		}
		stop(nil)
	}()
	err = daemon.Run(ctx, daemon.Config{NATS: server.URL, Options: flags.natsOptions, Services: services, Mux: web.health, Log: flags.log, Ready: func() {
		defer close(ready)
		if err := writeEnv(p.envFile(), settings); err != nil {
			stop(err)
			return
		}
		p.print(fmt.Sprintf("Drover is up with %s. The gateway is at %s, the API at %s, NATS at %s, and the settings are in %s.\n%s\nRelease something with `drover apply`.",
			plain.Count(len(hosts), "host"), gatewayURL(front), web.url(), withoutCredentials(server.URL), p.envFile(), p.consoleLine(web.url(), secret)))
	}})
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return errors.Join(err, cause)
	}
	return err
}

// consoleLine gives a link that signs in, but only to a terminal. Any other output
// is likely to be a log, which more people can read than the env file.
func (p *program) consoleLine(api, secret string) string {
	if file, ok := p.stdout.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return "This link signs in to the console as an administrator: " + console.Link(api, secret)
	}
	return fmt.Sprintf("The console is at %s/ and takes the DROVER_TOKEN of those settings.", api)
}

// services returns every service of a local fleet, and the names of its hosts.
func (f *upFlags) services() (services []daemon.Service, hosts []string) {
	services = []daemon.Service{f.planner(), f.reporter(), f.webhooks()}
	for n := range f.hosts {
		host := hostIdentity{
			name: fmt.Sprintf("local-%d", n+1), identity: "up", address: "127.0.0.1", lodger: n > 0,
			drivers: []string{manifest.DriverProcess, manifest.DriverDocker, manifest.DriverScript},
		}
		// One host makes all the calls, so that one rate limit holds them all back.
		if n == 0 && f.runPod.Key != "" {
			host.drivers = append(host.drivers, manifest.DriverRunPod)
		}
		services, hosts = append(services, f.provisioner(host), f.healthcheck(host)), append(hosts, host.name)
	}
	return services, hosts
}
