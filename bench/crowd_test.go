package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/drover-fleet/drover/internal/auth/credentials"
	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/healthcheck"
	"github.com/drover-fleet/drover/services/provisioner"
	"github.com/drover-fleet/drover/services/provisioner/hollow"
	"github.com/drover-fleet/drover/test/rig"
)

const (
	// hostDisks is in memory, since real hosts do not queue for one disk.
	hostDisks = "/dev/shm"
	natsPort  = ":14222"
)

// A crowd is a fleet as `drover init` sets it up, with NATS, the planner and the
// reporter in a process each. Its hosts are in this process, and start nothing.
type crowd struct {
	*rig.Fleet
	b *testing.B
	// ip is a loopback address that is the crowd's alone.
	ip                        string
	conn                      *bus.Conn
	server, planner, reporter *rig.Process
	releases                  int
}

// gather returns once every host has joined.
func gather(b *testing.B, hosts int) (c *crowd, disperse func()) {
	b.Helper()
	c = &crowd{Fleet: rig.New(b), b: b, ip: fmt.Sprintf("127.%d.%d.2", 1+rand.N(254), rand.N(256))}
	c.Run(0, "init", "conf", "--nats-store", "store", "--nats-addr", c.ip+natsPort)
	c.server = c.Exec(exec.Command(rig.Program("nats-server"), "-c", "conf/nats.conf", "-a", c.ip)).AwaitOutput("Server is ready")
	c.planner = c.Serve("planner")
	c.reporter = c.Serve("reporter")

	var err error
	c.conn, err = bus.Connect(c.Setting("DROVER_NATS"), "bench")
	rig.Check(b, err)
	keyring, err := credentials.Open(b.Context(), c.conn)
	rig.Check(b, err)
	disks, err := os.MkdirTemp(hostDisks, "drover-bench-") //nolint:usetesting // TempDir is on the disk that NATS syncs.
	rig.Check(b, err)

	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	disperse = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		c.conn.Close()
		for _, p := range []*rig.Process{c.planner, c.reporter, c.server} {
			p.Kill()
		}
		rig.Check(b, os.RemoveAll(disks))
	})
	b.Cleanup(disperse)

	var joining errgroup.Group
	joining.SetLimit(16)
	for n := range hosts {
		name := fmt.Sprintf("host-%04d", n)
		joining.Go(func() error { return c.join(ctx, &running, keyring, name, filepath.Join(disks, name)) })
	}
	rig.Check(b, joining.Wait())
	return c, disperse
}

// join runs a host's two services on one connection, under its own credentials.
func (c *crowd) join(ctx context.Context, running *sync.WaitGroup, keyring *credentials.Keyring, name, dir string) error {
	holder := credentials.Holder{Role: credentials.Host, Name: name}
	secret, err := keyring.Issue(ctx, holder)
	if err != nil {
		return err
	}
	conn, err := bus.Connect(c.ip+natsPort, name, nats.UserInfo(holder.User(), secret), bus.AsHost(name))
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})).With("host", name)
	ready := make(chan error, 4)
	running.Go(func() {
		defer conn.Close()
		var services sync.WaitGroup
		defer services.Wait()
		ready <- provisioner.Run(ctx, provisioner.Config{
			Conn: conn, Host: name, Address: c.ip, Dir: filepath.Join(dir, "provisioner"), Log: log,
			Drivers: []string{manifest.DriverProcess}, Processes: hollow.Driver{}, Supervisor: []string{"none"},
			Ready: func() {
				services.Go(func() {
					ready <- healthcheck.Run(ctx, healthcheck.Config{
						Conn: conn, Host: name, Dir: filepath.Join(dir, "healthcheck"), Log: log, Ready: func() { ready <- nil },
					})
				})
			},
		})
	})
	return <-ready
}

// release publishes a manifest of one resource, and waits for the report that it passed.
func (c *crowd) release(app string, replicas int) {
	c.b.Helper()
	c.releases++
	text := fmt.Sprintf(`{"app": %q, "resources": {"worker": {
		"command": ["work", "%d"], "replicas": %d, "min_uptime": "1ms", "rollout": {"batch": "10%%"}}}}`, app, c.releases, replicas)
	e := events.New("/bench", fmt.Sprint(c.releases), time.Now(), events.ManifestChanged{App: app, Manifest: json.RawMessage(text)})

	reports, err := c.conn.NATS.SubscribeSync(events.Subject(events.TypeReportWritten, app))
	rig.Check(c.b, err)
	defer bus.Unsubscribe(reports)
	rig.Check(c.b, c.conn.Publish(c.b.Context(), e))
	msg, err := reports.NextMsg(rig.Patience)
	rig.Check(c.b, err)
	e, err = events.Decode(msg.Header, msg.Data)
	rig.Check(c.b, err)
	if written, err := events.As[events.ReportWritten](e); err != nil || written.Status != events.Passed {
		c.b.Fatalf("the release of %s: %+v, %v", app, written, err)
	}
}

// floor returns how many messages of 600 bytes the crowd's server stores in a second,
// in batches of 100, when it has nothing else to do.
func (c *crowd) floor() float64 {
	c.b.Helper()
	const size, batches = 100, 100
	ctx := c.b.Context()
	_, err := c.conn.JetStream.CreateStream(ctx, jetstream.StreamConfig{Name: "FLOOR", Subjects: []string{"floor"}, AllowAtomicPublish: true})
	rig.Check(c.b, err)
	batch := slices.Repeat([]*nats.Msg{{Subject: "floor", Data: make([]byte, 600)}}, size)
	return size * batches / timed(func() {
		for range batches {
			_, err := c.conn.SendBatch(ctx, batch)
			rig.Check(c.b, err)
		}
	}).Seconds()
}

// crowdParts names what [crowd.used] tells of.
var crowdParts = []string{"All the hosts", "NATS", "Planner and access", "Reporter"}

// used returns the CPU-seconds that each part has had so far.
func (c *crowd) used() (seconds []float64) {
	for _, pid := range []int{os.Getpid(), c.server.PID(), c.planner.PID(), c.reporter.PID()} {
		seconds = append(seconds, cpuSeconds(c.b, pid))
	}
	return seconds
}

// stored counts the events on a subject, which may have wildcards.
func (c *crowd) stored(subject string) (count int) {
	c.b.Helper()
	stream, err := c.conn.JetStream.Stream(c.b.Context(), events.Stream)
	rig.Check(c.b, err)
	info, err := stream.Info(c.b.Context(), jetstream.WithSubjectFilter(subject))
	rig.Check(c.b, err)
	for _, n := range info.State.Subjects {
		count += int(n)
	}
	return count
}

// awaitStored waits until exactly so many events of a type are stored.
func (c *crowd) awaitStored(eventType string, want int) {
	c.b.Helper()
	rig.Await(c.b, fmt.Sprint(want, " events of type ", eventType), func() bool {
		got := c.stored(events.Subject(eventType, ">"))
		if got > want {
			c.b.Fatalf("%d events of type %s are stored, want %d", got, eventType, want)
		}
		return got == want
	})
}
