// Package healthcheck probes one host's instances and announces each change in
// their health.
//
// The host's provisioner says what to probe and is told the verdicts. Both are
// kept on disk, so probing goes on while the provisioner or NATS is away, and a
// restart of the checker repeats no transition.
package healthcheck

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/link"
	"github.com/drover-fleet/drover/internal/disk"
	"github.com/drover-fleet/drover/internal/host/ledger"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/telemetry"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/services/healthcheck/internal/judge"
)

// firstSyncWait is how long a checker that has just started waits to hear from the
// provisioner, before it probes the targets that it has stored. One may have stopped while
// the checker was down.
const firstSyncWait = time.Second

const (
	// refreshWait is how long a failure waits for a provisioner that does not answer.
	refreshWait = time.Second
	// maxPrompts is how many failures can share one exchange with it.
	maxPrompts = 1024
)

// Config is what a health checker needs.
type Config struct {
	Conn *bus.Conn
	Host string
	// Dir is the checker's own folder, which no other service may share.
	Dir string
	// Redis is the URL that the provisioner gives to instances. The checker only
	// masks it in their answers.
	Redis     string
	Log       *slog.Logger
	Telemetry telemetry.Sink
	// Ready, if set, is called once the provisioner has first shown every target.
	Ready func()
}

// A checker keeps a watcher for each target.
type checker struct {
	Config
	ledger   *ledger.Ledger[judge.Snapshot]
	metrics  *metrics
	verdicts *link.Feed[protocol.Verdict]
	// synced is closed once watchers may begin.
	synced  chan struct{}
	prompts chan chan struct{}

	// The link's goroutine alone uses these.
	watchers map[string]*watcher
	running  sync.WaitGroup
}

// Run checks the host's instances until ctx ends.
func Run(ctx context.Context, config Config) error {
	if err := names.Check("host", config.Host); err != nil {
		return err
	}
	release, err := disk.Lock(config.Dir)
	if err != nil {
		return err
	}
	defer release()
	store, snapshots, err := ledger.Open[judge.Snapshot](filepath.Join(config.Dir, "instances"))
	if err != nil {
		return fmt.Errorf("reading the health checker's state: %w", err)
	}
	c := &checker{
		Config: config, ledger: store, metrics: newMetrics(config.Telemetry), verdicts: link.NewFeed[protocol.Verdict](),
		synced: make(chan struct{}), prompts: make(chan chan struct{}, maxPrompts), watchers: map[string]*watcher{},
	}

	// The ledger outlasts the watchers, to send their last events.
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	sent := make(chan error, 1)
	go func() { sent <- store.Run(sending, config.Conn, config.Log) }()
	err = c.follow(ctx, snapshots)
	stopSending()
	return errors.Join(err, <-sent)
}

// follow watches the remembered targets, and from then on the provisioner's.
func (c *checker) follow(ctx context.Context, snapshots map[string]judge.Snapshot) error {
	defer c.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	begin := sync.OnceFunc(func() { close(c.synced) })
	defer time.AfterFunc(firstSyncWait, begin).Stop()
	ready := sync.OnceFunc(func() {
		begin()
		if c.Ready != nil {
			c.Ready()
		}
	})
	client := link.Client[struct{}, protocol.Verdict, protocol.Target]{
		Link:    link.Checker(c.Host),
		Hello:   func() struct{} { return struct{}{} },
		Feed:    c.verdicts,
		Prompts: c.prompts,
		Log:     c.Log,
		Receive: func(changes link.Changes[protocol.Target]) {
			c.receive(ctx, changes)
			if changes.Complete {
				ready()
			}
		},
	}
	for id, snapshot := range snapshots {
		client.Mirror.Assume(id)
		c.verdicts.Put(id, snapshot.Verdict)
		c.watch(ctx, id, snapshot)
	}
	return client.Run(ctx, c.Conn.NATS)
}

// refresh asks the provisioner for an exchange, and returns once the watchers have their
// latest targets.
func (c *checker) refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, refreshWait)
	defer cancel()
	done := make(chan struct{})
	select {
	case c.prompts <- done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (c *checker) receive(ctx context.Context, changes link.Changes[protocol.Target]) {
	for id, target := range changes.Put {
		if c.watchers[id] == nil {
			c.watch(ctx, id, judge.Snapshot{})
		}
		c.watchers[id].setTarget(target)
	}
	for _, id := range changes.Delete {
		if w := c.watchers[id]; w != nil {
			w.stop()
			delete(c.watchers, id)
		}
	}
}

func (c *checker) watch(ctx context.Context, id string, snapshot judge.Snapshot) {
	w := newWatcher(c, id, snapshot)
	c.watchers[id] = w
	c.running.Go(func() { w.run(ctx) })
}
