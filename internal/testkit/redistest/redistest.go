// Package redistest gives a test a Redis: redis-server if it is on PATH, and
// otherwise miniredis. With DROVER_REQUIRE_REDIS set, only the real one will do.
package redistest

import (
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/redisdb"
)

// Password is every server's password.
const Password = "redistest-password"

// A Server is a Redis that ends with its test.
type Server struct {
	t         testing.TB
	addr, dir string
	real      bool
	stop      func()
	// URL holds the address and the password.
	URL string
}

// Start starts a server on a free port.
func Start(t testing.TB) *Server {
	t.Helper()
	_, err := exec.LookPath("redis-server")
	if err != nil && os.Getenv("DROVER_REQUIRE_REDIS") != "" {
		t.Fatalf("DROVER_REQUIRE_REDIS is set: %v", err)
	}
	s := &Server{t: t, dir: t.TempDir(), real: err == nil}
	t.Cleanup(s.Stop)
	// Another test may take the port between its being found and being used.
	for range 5 {
		s.addr = freeAddr(t)
		s.URL = "redis://default:" + Password + "@" + s.addr
		if err = s.start(); err == nil {
			return s
		}
	}
	t.Fatal(err)
	return nil
}

// StartReal is [Start] for a test that miniredis cannot serve, which it skips.
func StartReal(t testing.TB) *Server {
	t.Helper()
	s := Start(t)
	if !s.real {
		t.Skip("redis-server is not on PATH")
	}
	return s
}

// Connect returns a new client that ends with the test.
func (s *Server) Connect() *redis.Client {
	s.t.Helper()
	client, err := redisdb.Open(s.URL)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Stop kills the server, which loses all that no SAVE has stored.
func (s *Server) Stop() {
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

// Resume starts a stopped server again, on the same port.
func (s *Server) Resume() {
	s.t.Helper()
	if err := s.start(); err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) start() (err error) {
	if s.real {
		s.stop, err = startReal(s.addr, s.dir)
	} else {
		s.stop, err = startMini(s.addr)
	}
	return err
}

func freeAddr(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}
