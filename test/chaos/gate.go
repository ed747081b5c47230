package chaos

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/drover-fleet/drover/test/rig"
)

// A gate stands on the lines of one part. While it is shut nothing passes and
// nothing is refused, as when a network drops packets, and what was sent in the
// meantime arrives late.
type gate struct {
	mu sync.Mutex
	// opened is nil while the gate is open.
	opened chan struct{}
}

func (g *gate) shut() (open func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.opened = make(chan struct{})
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		close(g.opened)
		g.opened = nil
	}
}

func (g *gate) await(ctx context.Context) {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened != nil {
		select {
		case <-opened:
		case <-ctx.Done():
		}
	}
}

// A line leads to a server through some gates.
type line struct {
	server string
	gates  []*gate
}

// line returns an address that leads to server while the gates are open.
func (f *Fleet) line(server string, gates ...*gate) string {
	listener, err := net.Listen("tcp", net.JoinHostPort(f.ip, "0"))
	rig.Check(f.t, err)
	ctx := f.t.Context()
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go line{server, gates}.carry(ctx, client)
		}
	}()
	return listener.Addr().String()
}

func (l line) carry(ctx context.Context, client net.Conn) {
	defer client.Close()
	l.await(ctx)
	server, err := new(net.Dialer).DialContext(ctx, "tcp", l.server)
	if err != nil {
		return
	}
	go l.relay(ctx, server, client)
	l.relay(ctx, client, server)
}

// relay copies until from ends, and then closes to. That waits at the gates too.
func (l line) relay(ctx context.Context, to io.WriteCloser, from io.Reader) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		l.await(ctx)
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

func (l line) await(ctx context.Context) {
	for _, g := range l.gates {
		g.await(ctx)
	}
}
