package planner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/link"
	"github.com/drover-fleet/drover/internal/disk/format"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/internal/storage/store"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/internal/version"
	"github.com/drover-fleet/drover/pkg/events"
)

// A stage is a fleet with real NATS and planners, and one host that is played.
type stage struct {
	t      *testing.T
	server *bustest.Server
	conn   *bus.Conn
	// planner is the last one started, with these two settings.
	planner                 *planner
	silentAfter, stuckAfter time.Duration
	// observed is what the host reports.
	observed *link.Feed[protocol.Observation]

	mu sync.Mutex
	// started holds the instances that the host was told to run.
	started map[string]bool
	// held keeps instances from turning healthy.
	held bool
}

func newStage(t *testing.T) *stage {
	t.Parallel()
	server := bustest.Start(t)
	return &stage{
		t: t, server: server, conn: server.Connect(), silentAfter: time.Hour, stuckAfter: firstStuckAfter,
		observed: link.NewFeed[protocol.Observation](), started: map[string]bool{},
	}
}

// background runs a service until the test ends or stop is called.
func (s *stage) background(run func(context.Context, *bus.Conn) error) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	conn := s.server.Connect()
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx, conn); err != nil {
			s.t.Error(err)
		}
	})
	s.t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

// startPlanner returns once the planner is active or standing by.
func (s *stage) startPlanner() (stop func()) {
	ready := make(chan struct{})
	config := Config{SilentAfter: s.silentAfter, Log: slog.New(slog.NewTextHandler(s.t.Output(), nil)), Ready: sync.OnceFunc(func() { close(ready) })}
	p := &planner{Config: config, meters: newMeters(config.Telemetry), stuckAfter: s.stuckAfter}
	s.planner, stop = p, s.background(func(ctx context.Context, conn *bus.Conn) error {
		p.Conn = conn
		return p.run(ctx)
	})
	<-ready
	return stop
}

// startHost returns once the planner knows the host.
func (s *stage) startHost() {
	client := link.Client[protocol.HostInfo, protocol.Observation, protocol.Assignment]{
		Link: link.Host("h1"), Feed: s.observed, Receive: s.obey, Log: slog.New(slog.DiscardHandler),
		Hello: func() protocol.HostInfo {
			return protocol.HostInfo{Drivers: []string{"process"}, Address: "127.0.0.1", Version: version.String()}
		},
	}
	s.background(func(ctx context.Context, conn *bus.Conn) error { return client.Run(ctx, conn.NATS) })
	await(s, func(events.HostChanged) bool { return true })
}

func (s *stage) obey(news link.Changes[protocol.Assignment]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, a := range news.Put {
		switch a.Want {
		case protocol.WantPrepare:
			s.observed.Put(id, protocol.Observation{State: events.InstancePrepared})
		case protocol.WantStop:
			s.observed.Put(id, protocol.Observation{State: events.InstanceStopped, Run: 1})
		default:
			s.started[id] = true
			o := protocol.Observation{State: events.InstanceRunning, Run: 1, PID: 100, Work: protocol.Work{Round: a.Round, State: protocol.WorkOpen}}
			if a.Quiet {
				o.Work.State = protocol.WorkIdle
			}
			if !s.held {
				o.Verdict = protocol.Verdict{Health: events.Unchecked, Run: 1, Started: true, Checks: protocol.ChecksDigest(a.Spec)}
			}
			s.observed.Put(id, o)
		}
	}
	for _, id := range news.Delete {
		s.observed.Delete(id)
	}
}

func (s *stage) starts() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.started)
}

// during publishes a release, and calls disturb while its instance is starting.
// The instance turns healthy when a planner next sends its assignment.
func (s *stage) during(e events.Event, disturb func()) {
	hold := func(held bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.held = held
	}
	hold(true)
	s.publish(e)
	bustest.Eventually(s.t, "the instance to start", func() bool { return s.starts() == 1 })
	hold(false)
	disturb()
}

func shop(arg string) json.RawMessage {
	return fmt.Appendf(nil, `{"app": "shop", "resources": {"web": {"command": ["serve", %q]}}}`, arg)
}

func changed(id string, data events.ManifestChanged) events.Event {
	data.App = "shop"
	return events.New("ci", id, time.Now(), data)
}

func (s *stage) publish(e events.Event) {
	s.t.Helper()
	if err := s.conn.Events.Publish(s.t.Context(), e); err != nil {
		s.t.Fatal(err)
	}
}

// await returns the stored events of T's type, up to the first that is last.
func await[T events.Payload](s *stage, last func(T) bool) (all []T) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	var blank T
	found := errors.New("found")
	subscription := events.Subscription{Subjects: []string{events.Subject(blank.EventType(), ">")}, FromSequence: 1}
	err := s.conn.Events.Subscribe(ctx, subscription, func(e events.Event) error {
		data, err := events.As[T](e)
		if all = append(all, data); err == nil && last(data) {
			return found
		}
		return err
	})
	if !errors.Is(err, found) {
		s.t.Fatalf("waiting for %s after %+v: %v", blank.EventType(), all, err)
	}
	return all
}

// verdict waits for the release that e began, which must be the nth to finish.
func (s *stage) verdict(e events.Event, nth int, status events.ReleaseStatus) (reason string) {
	s.t.Helper()
	all := await(s, func(f events.ReleaseFinished) bool { return f.Release == events.ReleaseID(e.Source, e.ID) })
	if len(all) != nth || all[nth-1].Status != status {
		s.t.Fatalf("finished: %+v; want %d, of which the last is %s", all, nth, status)
	}
	return all[nth-1].Reason
}

func TestAStandbyFinishesTheRelease(t *testing.T) {
	s := newStage(t)
	stopActive := s.startPlanner()
	s.startPlanner()
	s.startHost()
	e := changed("1", events.ManifestChanged{Manifest: shop("a")})
	s.during(e, stopActive)
	s.verdict(e, 1, events.Passed)
	if n := s.starts(); n != 1 {
		t.Errorf("%d instances were started", n)
	}
}

func TestAReleaseOutlastsARestartOfNATS(t *testing.T) {
	s := newStage(t)
	s.startPlanner()
	s.startHost()
	first, second := changed("1", events.ManifestChanged{Manifest: shop("a")}), changed("2", events.ManifestChanged{Manifest: shop("b")})
	s.during(first, func() {
		s.server.Stop()
		s.server.Resume()
		s.conn = s.server.Connect()
	})
	s.verdict(first, 1, events.Passed)
	s.publish(second)
	s.verdict(second, 2, events.Passed)
	if n := s.starts(); n != 2 {
		t.Errorf("%d instances were started for two releases", n)
	}
}

func TestGarbageIsSetAside(t *testing.T) {
	s := newStage(t)
	s.startPlanner()
	s.startHost()
	const envelope = `{"specversion": "1.0", "id": "x", "source": "ci", "type": %q, "data": %s}`
	garbage := []struct{ subject, body, reason string }{
		{".shop", "\xff\x00 not JSON", "not a CloudEvent"},
		{".shop", "", "not a CloudEvent"},
		{".shop", fmt.Sprintf(envelope, "other.v1", "{}"), "other.v1"},
		{".shop", fmt.Sprintf(envelope, events.TypeManifestChanged, `{"only": 3}`), "the event's data"},
		{".shop.web", fmt.Sprintf(envelope, events.TypeManifestChanged, "{}"), "app's name"},
		{"", fmt.Sprintf(envelope, events.TypeManifestChanged, "{}"), "app's name"},
	}
	for _, g := range garbage {
		if _, err := s.conn.JetStream.Publish(t.Context(), "drover.manifest.changed"+g.subject, []byte(g.body)); err != nil {
			t.Fatal(err)
		}
	}
	e := changed("1", events.ManifestChanged{Manifest: shop("a")})
	s.publish(e)
	s.verdict(e, 1, events.Passed)
	for n, got := range await(s, func(r events.MessageRefused) bool { return r.Subject == "drover.manifest.changed" }) {
		if !strings.Contains(got.Reason, garbage[n].reason) {
			t.Errorf("%q was set aside because %q, want %q", garbage[n].body, got.Reason, garbage[n].reason)
		}
	}
}

func TestAManifestByReference(t *testing.T) {
	s := newStage(t)
	s.startPlanner()
	s.startHost()
	digest, err := artifact.PutBytes(t.Context(), s.conn.JetStream, append(shop("a"), strings.Repeat(" ", 2<<20)...))
	if err != nil {
		t.Fatal(err)
	}
	for n, ref := range []string{"sha256:" + strings.Repeat("0", 64), digest} {
		e := changed(ref, events.ManifestChanged{ManifestRef: ref})
		s.publish(e)
		if reason := s.verdict(e, n+1, events.Rejected); !strings.Contains(reason, "manifest_ref") {
			t.Errorf("%s was rejected because %q", ref, reason)
		}
	}
	e := changed("good", events.ManifestChanged{ManifestRef: "sha256:" + digest})
	s.publish(e)
	s.verdict(e, 3, events.Passed)
}

func TestARepeatedEventIsOneRelease(t *testing.T) {
	s := newStage(t)
	stop := s.startPlanner()
	s.startHost()
	first, second := changed("1", events.ManifestChanged{Manifest: shop("a")}), changed("2", events.ManifestChanged{Manifest: shop("a")})
	body, err := json.Marshal(first)
	if err != nil {
		t.Fatal(err)
	}
	// With no headers, JetStream cannot tell that these are repeats.
	send := func() {
		if _, err := s.conn.JetStream.Publish(t.Context(), first.Subject(), body); err != nil {
			t.Fatal(err)
		}
	}
	send()
	send()
	s.verdict(first, 1, events.Passed)
	stop()
	send()
	s.startPlanner()
	s.publish(second)
	s.verdict(second, 2, events.Passed)
	state, err := store.Load(t.Context(), s.conn)
	if err != nil {
		t.Fatal(err)
	}
	if releases := len(state.Apps["shop"].Releases); releases != 2 || s.starts() != 1 {
		t.Errorf("%d releases started %d instances, want 2 and 1", releases, s.starts())
	}
}

func TestAPlannerLeavesANewerStateAlone(t *testing.T) {
	s := newStage(t)
	if _, err := s.conn.JetStream.Publish(t.Context(), bus.StatePrefix+"head", fmt.Appendf(nil, `{"format": %d}`, store.Format+1)); err != nil {
		t.Fatal(err)
	}
	err := Run(t.Context(), Config{Conn: s.conn, SilentAfter: time.Hour, Log: slog.New(slog.DiscardHandler), Ready: func() {}})
	if !errors.Is(err, format.ErrNewer) {
		t.Errorf("Run = %v", err)
	}
}
