// Package bustest gives a test a real NATS server with a fleet's streams.
package bustest

import (
	"log/slog"
	"net/url"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/daemon/natsd"
	"github.com/drover-fleet/drover/pkg/events"
)

// A Server is a NATS server that ends with its test.
type Server struct {
	t       testing.TB
	config  natsd.Config
	running *natsd.Server
	// URL holds the address and the credentials.
	URL string
}

// Start starts a server on a free port.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, config: natsd.Config{Addr: "127.0.0.1:0", Dir: t.TempDir(), Password: "test", Log: slog.New(slog.DiscardHandler)}}
	s.Resume()
	t.Cleanup(s.Stop)
	if err := s.Connect().Provision(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s
}

// Connect returns a new connection that ends with the test.
func (s *Server) Connect() *bus.Conn {
	s.t.Helper()
	conn, err := bus.Connect(s.URL, "test")
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(conn.Close)
	return conn
}

// Stop stops the server and keeps what it has stored.
func (s *Server) Stop() { s.running.Stop() }

// Resume starts a stopped server again, on the same port.
func (s *Server) Resume() {
	s.t.Helper()
	running, err := natsd.Start(s.config)
	if err != nil {
		s.t.Fatal(err)
	}
	address, err := url.Parse(running.URL)
	if err != nil {
		s.t.Fatal(err)
	}
	s.running, s.URL, s.config.Addr = running, running.URL, address.Host
}

// Eventually waits until condition holds. Its limit is only there to end a test
// that is stuck.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// EventIDs returns the ids of the events that the fleet has stored, in order.
func EventIDs(t testing.TB, conn *bus.Conn) (ids []string) {
	t.Helper()
	err := conn.Events.Subscribe(t.Context(), events.Subscription{FromSequence: 1, StopAtEnd: true}, func(e events.Event) error {
		ids = append(ids, e.ID)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return ids
}
