package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/auth/credentials"
	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/daemon"
	"github.com/drover-fleet/drover/internal/redisdb"
	"github.com/drover-fleet/drover/services/access"
	"github.com/drover-fleet/drover/services/healthcheck"
	"github.com/drover-fleet/drover/services/planner"
	"github.com/drover-fleet/drover/services/planner/cordonsync"
	"github.com/drover-fleet/drover/services/provisioner"
	"github.com/drover-fleet/drover/services/reporter"
)

// superviseVerb is the hidden command that each instance's process runs under.
const superviseVerb = "supervise"

// serviceFlags are the settings that `up` and `serve` share.
type serviceFlags struct {
	telemetryFlags
	capacity                   capacityFlags
	silentAfter, replaceAfter  time.Duration
	remoteLook, remoteInterval time.Duration
	minFreeDisk                string
	redis                      string

	// These are worked out by check.
	dir, executable string
	files           map[string]string
	natsOptions     []nats.Option
	freeBytes       uint64
	runPod          provisioner.RunPod
}

func (f *serviceFlags) register(command *cobra.Command) {
	set := command.Flags()
	set.DurationVar(&f.silentAfter, "silent-after", planner.DefaultSilentAfter, "how long a host may go unheard before releases go on without it")
	set.DurationVar(&f.replaceAfter, "replace-after", 5*time.Minute, "how long a host may stay silent before its stateless instances are replaced elsewhere; 0 is never")
	set.DurationVar(&f.remoteLook, "remote-look", provisioner.DefaultRemoteLook, "how long an endpoint or a server whose create has no known outcome is looked for, before it is blocked")
	set.DurationVar(&f.remoteInterval, "remote-interval", provisioner.DefaultRemoteInterval, "how often a healthy endpoint or server is read back")
	set.StringVar(&f.minFreeDisk, "min-free-disk", "100MiB", "free space below which a host fetches nothing")
	set.StringVar(&f.redis, "redis", "", "the `URL` of a Redis for cordon keys and leases (default $DROVER_REDIS)")
	f.capacity.register(command)
	f.telemetryFlags.register(command)
}

func (f *serviceFlags) check(p *program) (err error) {
	if f.freeBytes, err = humanize.ParseBytes(f.minFreeDisk); err != nil {
		return badUsage(fmt.Errorf("--min-free-disk %.80q: write a size such as 2GiB", f.minFreeDisk))
	}
	if err := f.capacity.check(); err != nil {
		return err
	}
	if f.replaceAfter < 0 {
		return badUsage(fmt.Errorf("--replace-after %s: it cannot be negative", f.replaceAfter))
	}
	if f.remoteLook <= 0 || f.remoteInterval <= 0 {
		return badUsage(errors.New("--remote-look and --remote-interval must be longer than 0s"))
	}
	if f.silentAfter < time.Second {
		return badUsage(fmt.Errorf("--silent-after %s: it must be at least 1s", f.silentAfter))
	}
	if f.redis, err = p.setting(f.redis, "DROVER_REDIS"); err != nil {
		return failure(err)
	}
	if f.files, err = p.fileSettings(); err != nil {
		return err
	}
	if f.runPod, err = p.runPodSettings(); err != nil {
		return err
	}
	if f.natsOptions, err = p.natsOptions(); err != nil {
		return err
	}
	if err := cordonsync.CheckURL(f.ownRedis()); f.redis != "" && err != nil {
		return badUsage(fmt.Errorf("--redis: %w", err))
	}
	if err := f.start(p.stderr); err != nil {
		return err
	}
	if f.dir, err = filepath.Abs(p.dataDir()); err == nil {
		f.executable, err = os.Executable()
	}
	if err == nil {
		// Instances that run as another user have to pass through it.
		err = os.MkdirAll(f.dir, 0o711)
	}
	return failure(err)
}

// ownRedis returns Redis's URL for Drover's own use, which other clients may not read.
func (f *serviceFlags) ownRedis() string { return redisdb.WithCA(f.redis, f.files[redisCA]) }

// A hostIdentity is what a host says of itself.
type hostIdentity struct {
	name, address string
	labels        map[string]string
	drivers       []string
	tunnelled     bool
	// lodger is true if the machine's GPUs belong to another of its hosts.
	lodger bool
	// identity is fixed for the hosts of `up`, which are always this machine.
	identity string
	// admitted, if not nil, is closed by the provisioner of this process. A health
	// checker that did not wait for it could judge another machine's instances.
	admitted chan struct{}
}

// awaitAdmission returns false if ctx ends first.
func (h hostIdentity) awaitAdmission(ctx context.Context) bool {
	if h.admitted != nil {
		select {
		case <-h.admitted:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

func (f *serviceFlags) access(url string) daemon.Service {
	return daemon.Service{Name: "access", Run: func(ctx context.Context, conn *bus.Conn, log *slog.Logger, ready func()) error {
		config := access.Config{Conn: conn, Log: log, Ready: ready}
		if user := login(url); user.Username() == credentials.ControlUser {
			config.Password, _ = user.Password()
		}
		return access.Run(ctx, config)
	}}
}

func (f *serviceFlags) planner() daemon.Service {
	return daemon.Service{Name: "planner", Run: func(ctx context.Context, conn *bus.Conn, log *slog.Logger, ready func()) error {
		return planner.Run(ctx, planner.Config{
			Conn: conn, SilentAfter: f.silentAfter, ReplaceAfter: f.replaceAfter, Redis: f.ownRedis(), Log: log, Ready: ready,
			Telemetry: f.telemetry.Sink("planner", ""),
		})
	}}
}

func (f *serviceFlags) reporter() daemon.Service {
	return daemon.Service{Name: "reporter", Run: func(ctx context.Context, conn *bus.Conn, log *slog.Logger, ready func()) error {
		// It may be the first of a fleet's services to start.
		if err := conn.AwaitProvision(ctx, log); err != nil {
			return err
		}
		return reporter.Run(ctx, reporter.Config{
			Conn: conn, Dir: filepath.Join(f.dir, "reports"), Log: log, Ready: ready,
			Telemetry: f.telemetry.Sink("reporter", ""),
		})
	}}
}

func (f *serviceFlags) provisioner(host hostIdentity) daemon.Service {
	return daemon.Service{Name: "provisioner", Host: host.name, Run: func(ctx context.Context, conn *bus.Conn, log *slog.Logger, ready func()) error {
		return provisioner.Run(ctx, provisioner.Config{
			Conn: conn, Host: host.name, Labels: host.labels, Drivers: host.drivers, Address: host.address, TunnelDir: f.tunnelDir(host),
			CPUs: f.capacity.cpus, Memory: int64(f.capacity.bytes), GPUs: f.capacity.gpusOf(host),
			Dir: f.hostDir(host, "provisioner"), MinFreeDisk: f.freeBytes, Supervisor: []string{f.executable, superviseVerb},
			RemoteLook: f.remoteLook, RemoteInterval: f.remoteInterval, RunPod: f.runPod,
			Redis: f.redis, Executable: f.executable, RedisCA: f.files[redisCA], Identity: host.identity, Admitted: func() {
				if host.admitted != nil {
					close(host.admitted)
				}
			},
			Log: log, Ready: ready,
			Telemetry: f.telemetry.Sink("provisioner", host.name),
		})
	}}
}

func (f *serviceFlags) healthcheck(host hostIdentity) daemon.Service {
	return daemon.Service{Name: "healthcheck", Host: host.name, Run: func(ctx context.Context, conn *bus.Conn, log *slog.Logger, ready func()) error {
		if !host.awaitAdmission(ctx) {
			return nil
		}
		return healthcheck.Run(ctx, healthcheck.Config{
			Conn: conn, Redis: f.redis, Host: host.name, Dir: f.hostDir(host, "healthcheck"), Log: log, Ready: ready,
			Telemetry: f.telemetry.Sink("healthcheck", host.name),
		})
	}}
}

func (f *serviceFlags) hostDir(host hostIdentity, service string) string {
	return filepath.Join(f.dir, "hosts", host.name, service)
}
