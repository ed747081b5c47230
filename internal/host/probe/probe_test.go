package probe

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/drover-fleet/drover/pkg/manifest"
)

var conversations = []manifest.Check{
	{HTTP: &manifest.HTTPCheck{}},
	{HTTP: &manifest.HTTPCheck{TLS: true}},
	{WebSocket: &manifest.WebSocketCheck{}},
	{GRPC: &manifest.GRPCCheck{}},
}

func at(listener net.Listener) Prober {
	return Prober{Address: listener.Addr().String(), Timeout: time.Minute}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func serve(t *testing.T, handler http.HandlerFunc) Prober {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return at(server.Listener)
}

// expect compares a probe's failure with want, which is empty for a pass.
func expect(t *testing.T, err error, want string) {
	t.Helper()
	got := ""
	if err != nil {
		got = err.Error()
	}
	if got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestTCP(t *testing.T) {
	listener := listen(t)
	check := manifest.Check{TCP: &manifest.TCPCheck{}}
	expect(t, at(listener).Check(t.Context(), check), "")
	listener.Close()
	expect(t, at(listener).Check(t.Context(), check), "tcp: expected a connection, got connection refused")
}

func TestSilenceAndRefusalAreToldApart(t *testing.T) {
	silent, closed := at(listen(t)), listen(t)
	silent.Timeout = 50 * time.Millisecond
	closed.Close()
	for want, p := range map[string]Prober{"got no answer within 50ms": silent, "got connection refused": at(closed)} {
		for _, check := range conversations {
			if err := p.Check(t.Context(), check); err == nil || !strings.HasSuffix(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	}
}

func TestWebSocket(t *testing.T) {
	p := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/plain" {
			http.Error(w, "not here", http.StatusNotFound)
			return
		}
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close(websocket.StatusTryAgainLater, "full")
		switch r.URL.Path {
		case "/greet":
			_ = conn.Write(r.Context(), websocket.MessageText, []byte("hello"+strings.Repeat("!", 2*MaxAnswer)))
		case "/echo":
			if kind, message, err := conn.Read(r.Context()); err == nil {
				_ = conn.Write(r.Context(), kind, message)
			}
		}
	})
	for check, want := range map[manifest.WebSocketCheck]string{
		{Path: "/echo"}:                                 "",
		{Path: "/echo", Send: "ping"}:                   "",
		{Path: "/greet", Contains: "hello"}:             "",
		{Path: "/echo", Send: "ping", Contains: "pong"}: `websocket /echo: expected a message with "pong", got "ping"`,
		{Path: "/full", Contains: "pong"}:               `websocket /full: expected a message with "pong", got close code 1013 and "full"`,
		{Path: "/plain"}:                                `websocket /plain: expected an upgrade, got status 404 and "not here"`,
	} {
		expect(t, p.Check(t.Context(), manifest.Check{WebSocket: &check}), want)
	}
}

func TestGRPC(t *testing.T) {
	listener, server, states := listen(t), grpc.NewServer(), health.NewServer()
	states.SetServingStatus("cart", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	grpc_health_v1.RegisterHealthServer(server, states)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	for service, want := range map[string]string{
		"":     "",
		"cart": "grpc cart: expected SERVING, got NOT_SERVING",
		"typo": `grpc typo: expected SERVING, got code NotFound and "unknown service"`,
	} {
		expect(t, at(listener).Check(t.Context(), manifest.Check{GRPC: &manifest.GRPCCheck{Service: service}}), want)
	}
}

func TestAProxyThatHangsUpIsNoInstance(t *testing.T) {
	silent, rude := listen(t), listen(t)
	go func() {
		if conn, err := rude.Accept(); err == nil {
			conn.Close()
		}
	}()
	behindProxy := func(listener net.Listener) Prober {
		prober := at(listener)
		prober.Proxied = true
		return prober
	}
	expect(t, behindProxy(silent).TCP(t.Context()), "")

	conn, err := net.Dial("tcp", rude.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := staysOpen(conn, time.Minute); err == nil {
		t.Error("a connection that was closed without a word passed")
	}
}
