package group_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/daemon/group"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
)

// A process is a running group.
type process struct {
	t        *testing.T
	url, log string
	ready    chan struct{}
	done     chan error
}

func start(t *testing.T, nats string, services ...group.Service) *process {
	t.Helper()
	listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
	log, logErr := os.Create(filepath.Join(t.TempDir(), "log"))
	if err := errors.Join(listenErr, logErr); err != nil {
		t.Fatal(err)
	}
	p := &process{t: t, url: "http://" + listener.Addr().String(), log: log.Name(), ready: make(chan struct{}), done: make(chan error, 1)}
	go func() {
		defer close(p.done)
		defer log.Close()
		p.done <- group.Run(t.Context(), group.Config{
			NATS: nats, Services: services, Health: listener, Log: slog.New(slog.NewTextHandler(log, nil)), Ready: func() { close(p.ready) },
		})
	}()
	t.Cleanup(func() {
		if err := <-p.done; err != nil {
			t.Error(err)
		}
	})
	return p
}

// await waits for path to give this status and body.
func (p *process) await(path, want string) {
	p.t.Helper()
	bustest.Eventually(p.t, path+" to say "+want, func() bool {
		response, err := http.Get(p.url + path)
		if err != nil {
			p.t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return err == nil && fmt.Sprintf("%d %s", response.StatusCode, body) == want+"\n"
	})
}

// service becomes ready when its gate is closed.
func service(name, host string, gate <-chan struct{}) group.Service {
	return group.Service{Name: name, Host: host, Run: func(ctx context.Context, _ *bus.Conn, _ *slog.Logger, ready func()) error {
		select {
		case <-gate:
			ready()
			ready()
		case <-ctx.Done():
		}
		<-ctx.Done()
		return ctx.Err()
	}}
}

func TestReadinessFollowsServicesAndNATS(t *testing.T) {
	t.Parallel()
	server := bustest.Start(t)
	server.Stop()
	gate := make(chan struct{})
	p := start(t, server.URL, service("provisioner", "h1", gate))
	p.await("/healthz", "200 ok")
	p.await("/readyz", "503 provisioner/h1 is not connected to NATS")
	server.Resume()
	p.await("/readyz", "503 provisioner/h1 is starting")
	close(gate)
	<-p.ready
	p.await("/readyz", "200 ok")
	conn := server.Connect()
	bustest.Eventually(t, "an answer to a ping", func() bool {
		pong, err := bus.Call[protocol.Pong](t.Context(), conn.NATS, bus.SubjectHostPing("h1", "provisioner"), struct{}{})
		return err == nil && pong.Version != ""
	})
	server.Stop()
	p.await("/readyz", "503 provisioner/h1 is not connected to NATS")
	p.await("/healthz", "200 ok")
}

func TestWrongCredentialsAreLogged(t *testing.T) {
	t.Parallel()
	p := start(t, strings.Replace(bustest.Start(t).URL, ":test@", ":wrong@", 1), service("planner", "", nil))
	bustest.Eventually(t, "the cause in the log", func() bool {
		log, _ := os.ReadFile(p.log)
		return strings.Contains(strings.ToLower(string(log)), "authorization violation")
	})
}

func TestAServiceThatEndsTakesTheOthersAlong(t *testing.T) {
	t.Parallel()
	server := bustest.Start(t)
	for want, result := range map[string]error{"reporter: no room": errors.New("no room"), "reporter: it ended by itself": nil} {
		ending := group.Service{Name: "reporter", Run: func(context.Context, *bus.Conn, *slog.Logger, func()) error { return result }}
		if err := <-start(t, server.URL, service("planner", "", nil), ending).done; err == nil || err.Error() != want {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheOthersOutlastAServiceThatStopsFirst(t *testing.T) {
	t.Parallel()
	planning := make(chan context.Context, 1)
	planner := group.Service{Name: "planner", Run: func(ctx context.Context, _ *bus.Conn, _ *slog.Logger, ready func()) error {
		planning <- ctx
		ready()
		<-ctx.Done()
		return nil
	}}
	gateway := group.Service{Name: "gateway", StopsFirst: true, Run: func(ctx context.Context, conn *bus.Conn, _ *slog.Logger, ready func()) error {
		ready()
		<-ctx.Done()
		if err := errors.Join(conn.NATS.Flush(), (<-planning).Err()); err != nil {
			t.Errorf("the gateway cannot sign off: %v", err)
		}
		return nil
	}}
	<-start(t, bustest.Start(t).URL, planner, gateway).ready
}

func TestEachServersTroubleIsLoggedOnce(t *testing.T) {
	t.Parallel()
	dead := bustest.Start(t)
	dead.Stop()
	// This one hangs up on every attempt, so that the errors take turns.
	rude, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer rude.Close()
	p := start(t, dead.URL+",nats://"+rude.Addr().String(), service("planner", "", nil))
	for range 5 {
		if conn, err := rude.Accept(); err == nil {
			conn.Close()
		}
	}
	if log, _ := os.ReadFile(p.log); strings.Count(string(log), "connection refused") != 1 {
		t.Errorf("the log is:\n%s", log)
	}
}
