package bustest

import (
	"bytes"
	"net"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
)

// A Lossy is a connection that can lose an answer while it stays connected, as
// one to a cluster does when some other server fails.
type Lossy struct {
	*bus.Conn
	loss atomic.Pointer[loss]
}

type loss struct {
	text      string
	meanwhile func()
}

// ConnectLossy returns a connection that takes the server for one of a cluster.
func (s *Server) ConnectLossy() *Lossy {
	s.t.Helper()
	l := new(Lossy)
	conn, err := bus.Connect(s.URL+","+strings.Replace(s.URL, "127.0.0.1", "localhost", 1), "test", nats.SetCustomDialer(l))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(conn.Close)
	l.Conn = conn
	return l
}

// Lose drops the next answer that holds text, and calls meanwhile in its place.
func (l *Lossy) Lose(text string, meanwhile func()) { l.loss.Store(&loss{text, meanwhile}) }

// Dial implements [nats.CustomDialer].
func (l *Lossy) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	return lossyLine{conn, l}, err
}

type lossyLine struct {
	net.Conn
	of *Lossy
}

// Read counts on a short answer arriving in one piece.
func (l lossyLine) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	if loss := l.of.loss.Load(); loss != nil && bytes.Contains(p[:n], []byte(loss.text)) {
		l.of.loss.Store(nil)
		loss.meanwhile()
		return l.Read(p)
	}
	return n, err
}
