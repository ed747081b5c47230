package tunnel

import (
	"context"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/link"
	"github.com/drover-fleet/drover/internal/disk"
	"github.com/drover-fleet/drover/internal/host/tunnel"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A world is host h1's surroundings: a planner, a gateway named edge and an instance.
type world struct {
	t             *testing.T
	nats          *bustest.Server
	conn          *bus.Conn
	plans         *link.Feed[protocol.TunnelPlan]
	hub           *tunnel.Hub
	end           protocol.TunnelEnd
	dir, instance string
	listener      net.Listener
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, nats: bustest.Start(t), plans: link.NewFeed[protocol.TunnelPlan](), dir: t.TempDir(), hub: tunnel.NewHub(quiet, func(string) {})}
	w.conn = w.nats.Connect()
	must(bus.Handle(w.conn.NATS, link.Tunnel("h1").Subject, func(in bus.Incoming[link.Request[protocol.TunnelInfo, struct{}], link.Reply[protocol.TunnelPlan]]) {
		in.Reply(link.Reply[protocol.TunnelPlan]{Page: w.plans.Since(in.Request.Seen), Seen: in.Request.Page.To, Heartbeat: 20 * time.Millisecond})
	}))

	// The instance need not accept a connection for it to be made.
	instance, tunnels, key := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0")), must(tunnel.LoadKey(t.TempDir()))
	w.instance, w.end = instance.Addr().String(), protocol.TunnelEnd{Address: tunnels.Addr().String(), Key: key.Public()}
	w.listener = instance
	w.admit()
	done := make(chan error)
	go func() { done <- w.hub.Serve(t.Context(), tunnels, key) }()
	t.Cleanup(func() {
		instance.Close()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	w.plan(map[string]protocol.TunnelGateway{"edge": {End: w.end}})
	return w
}

func (w *world) admit() { w.hub.Admit(map[string]string{"h1": must(tunnel.LoadKey(w.dir)).Public()}) }

func (w *world) plan(gateways map[string]protocol.TunnelGateway) {
	w.plans.Put("h1", protocol.TunnelPlan{Gateways: gateways, Addresses: []string{w.instance}})
}

// start returns once the service is ready. Stop returns once it has ended.
func (w *world) start(linger time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	ready, done := make(chan struct{}), make(chan error)
	go func() {
		done <- Run(ctx, Config{Conn: w.conn, Host: "h1", Dir: w.dir, Linger: linger, Log: quiet, Ready: func() { close(ready) }})
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			w.t.Error(err)
		}
	})
	w.t.Cleanup(stop)
	<-ready
	return stop
}

// dial waits until the gateway can connect to the instance.
func (w *world) dial() (conn net.Conn) {
	bustest.Eventually(w.t, "a connection through the tunnel", func() bool {
		var err error
		conn, err = w.hub.Dial(w.t.Context(), "h1", w.instance)
		return err == nil
	})
	return conn
}

func (w *world) awaitDown() {
	bustest.Eventually(w.t, "the tunnel to be down", func() bool { return len(w.hub.Missing()) == 1 })
}

// awaitCheck waits for a refusal that holds text or, if that is "", for none.
func (w *world) awaitCheck(text string) {
	bustest.Eventually(w.t, "the check to say "+text, func() bool {
		_, err := bus.Call[struct{}](w.t.Context(), w.conn.NATS, bus.SubjectTunnelCheck("h1"), struct{}{})
		return err == nil && text == "" || err != nil && text != "" && strings.Contains(err.Error(), text)
	})
}

func TestGatewaysReachOnlyThePlansAddresses(t *testing.T) {
	w := newWorld(t)
	w.start(0)
	w.dial()
	if _, err := w.hub.Dial(t.Context(), "h1", w.end.Address); err == nil || !strings.Contains(err.Error(), "none of its instances") {
		t.Fatalf("dialling another port gave %v", err)
	}
}

func TestTheStoredPlanOpensTunnelsWithoutNATS(t *testing.T) {
	w := newWorld(t)
	w.start(0)()
	w.nats.Stop()
	w.awaitDown()
	w.start(0)
	w.dial()
}

func TestALostTunnelIsDialledAgain(t *testing.T) {
	w := newWorld(t)
	w.start(0)
	w.dial()
	w.hub.Admit(nil)
	w.awaitCheck("no tunnel to gateway edge: the gateway did not accept this host")
	w.admit()
	w.dial()
	w.awaitCheck("")
}

func TestTunnelsFollowThePlan(t *testing.T) {
	w := newWorld(t)
	w.start(0)
	conn := w.dial()
	w.plan(map[string]protocol.TunnelGateway{"edge": {End: w.end}, "plain": {}})
	w.awaitCheck("gateway plain: that gateway takes none")
	w.plan(map[string]protocol.TunnelGateway{"edge": {End: w.end, Silent: true}, "plain": {Silent: true}})
	w.awaitCheck("")
	if _, err := io.WriteString(conn, "still there"); err != nil {
		t.Fatalf("a change of plan cut a tunnel that it kept: %v", err)
	}

	w.plan(nil)
	w.awaitDown()
	w.plan(map[string]protocol.TunnelGateway{"edge": {End: w.end}})
	w.dial()
	w.plans.Delete("h1")
	w.awaitDown()
	w.awaitCheck(errNoPlan.Error())
}

func TestASuccessorStartsWhileConnectionsFinish(t *testing.T) {
	w := newWorld(t)
	stop := w.start(time.Hour)
	long := w.dial()
	var stopping sync.WaitGroup
	stopping.Go(stop)
	w.awaitDown()
	bustest.Eventually(t, "the folder to be given up", func() bool {
		unlock, err := disk.Lock(w.dir)
		if err == nil {
			unlock()
		}
		return err == nil
	})
	w.start(0)
	w.dial()
	if _, err := io.WriteString(long, "still there"); err != nil {
		t.Fatalf("the connection was cut: %v", err)
	}
	long.Close()
	must(w.listener.Accept()).Close()
	stopping.Wait()
}
