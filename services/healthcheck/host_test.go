package healthcheck

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/link"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

const hostName = "web-1"

// A host runs a real checker on real NATS, and plays its provisioner.
type host struct {
	t       *testing.T
	nats    *bustest.Server
	conn    *bus.Conn
	dir     string
	targets *link.Feed[protocol.Target]
	// stopChecker and stopProvisioner end the ones that were started last.
	stopChecker, stopProvisioner func()
	readies                      atomic.Int32

	mu       sync.Mutex
	verdicts map[string]protocol.Verdict
}

func newHost(t *testing.T) *host {
	t.Parallel()
	nats := bustest.Start(t)
	h := &host{t: t, nats: nats, conn: nats.Connect(), dir: t.TempDir(), targets: link.NewFeed[protocol.Target]()}
	h.startProvisioner()
	h.startChecker()
	return h
}

func (h *host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *host) config() Config {
	return Config{Conn: h.conn, Host: hostName, Dir: h.dir, Log: slog.New(slog.NewTextHandler(h.t.Output(), nil)), Ready: func() { h.readies.Add(1) }}
}

func (h *host) startChecker() {
	ctx, cancel := context.WithCancel(h.t.Context())
	done := make(chan error)
	go func() { done <- Run(ctx, h.config()) }()
	h.stopChecker = sync.OnceFunc(func() {
		cancel()
		h.must(<-done)
	})
	h.t.Cleanup(h.stopChecker)
}

func (h *host) startProvisioner() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.verdicts = map[string]protocol.Verdict{}
	var mirror link.Mirror[protocol.Verdict]
	type exchange = bus.Incoming[link.Request[struct{}, protocol.Verdict], link.Reply[protocol.Target]]
	sub, err := bus.Handle(h.conn.NATS, link.Checker(hostName).Subject, func(in exchange) {
		h.mu.Lock()
		defer h.mu.Unlock()
		changes := mirror.Apply(in.Request.Page)
		maps.Copy(h.verdicts, changes.Put)
		for _, id := range changes.Delete {
			delete(h.verdicts, id)
		}
		in.Reply(link.Reply[protocol.Target]{Page: h.targets.Since(in.Request.Seen), Seen: mirror.Cursor(), Heartbeat: time.Second})
	})
	h.must(err)
	h.stopProvisioner = func() { bus.Unsubscribe(sub) }
}

func (h *host) show(target protocol.Target) {
	h.targets.Put(target.Instance, target)
	link.Checker(hostName).Wake(h.conn.NATS)
}

func (h *host) withdraw(target protocol.Target) {
	h.targets.Delete(target.Instance)
	link.Checker(hostName).Wake(h.conn.NATS)
}

func (h *host) verdict(target protocol.Target) protocol.Verdict {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.verdicts[target.Instance]
}

// await returns the first verdict that gives the target's run this health.
func (h *host) await(target protocol.Target, health events.Health) (v protocol.Verdict) {
	h.t.Helper()
	bustest.Eventually(h.t, target.Instance+" to be "+string(health), func() bool {
		v = h.verdict(target)
		return v.Health == health && v.Run == target.Run
	})
	return v
}

// expect waits until the states that have been announced are just those in want.
func (h *host) expect(want string) (announced []events.Event) {
	h.t.Helper()
	var states []string
	bustest.Eventually(h.t, "the events "+want, func() bool {
		announced, states = nil, nil
		all := events.Subscription{Subjects: []string{"drover.health.>"}, FromSequence: 1, StopAtEnd: true}
		h.must(h.conn.Events.Subscribe(h.t.Context(), all, func(e events.Event) error {
			data, err := events.As[events.HealthChanged](e)
			announced, states = append(announced, e), append(states, string(data.To))
			return err
		}))
		return len(states) >= len(strings.Fields(want))
	})
	if got := strings.Join(states, " "); got != want {
		h.t.Fatalf("announced %q, want %q", got, want)
	}
	return announced
}

// An app answers /health with 200, or with 503 and its complaint if it has one.
type app struct {
	address   string
	complaint atomic.Value
	probes    atomic.Int32
}

func newApp(t *testing.T) *app {
	a := &app{}
	a.complaint.Store("")
	mux := http.NewServeMux()
	mux.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) {
		if complaint := a.complaint.Load().(string); complaint != "" {
			http.Error(w, complaint, http.StatusServiceUnavailable)
		}
		a.probes.Add(1)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	a.address = server.Listener.Addr().String()
	return a
}

func (a *app) awaitProbes(t *testing.T, n int32) {
	want := a.probes.Load() + n
	bustest.Eventually(t, "more probes", func() bool { return a.probes.Load() >= want })
}

func (a *app) target() protocol.Target {
	return protocol.Target{
		Instance: "api-1", App: "shop", Resource: "api", Release: "r-1",
		TraceParent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
		Spec:        manifest.Resource{Ports: httpPort("/health"), StartupTimeout: manifest.Duration(time.Hour)},
		State:       events.InstanceRunning, Run: 1, StartedAt: time.Now(),
		Addresses: map[string]string{"http": a.address},
	}
}

func httpPort(path string) map[string]manifest.Port {
	return map[string]manifest.Port{"http": {Checks: quick(manifest.Check{HTTP: &manifest.HTTPCheck{Path: path}})}}
}

func quick(c manifest.Check) []manifest.Check {
	c.Interval, c.Timeout = manifest.Duration(20*time.Millisecond), manifest.Duration(time.Minute)
	c.Failures, c.Successes, c.Continuous = 2, 1, true
	return []manifest.Check{c}
}
