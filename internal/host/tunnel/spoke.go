package tunnel

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

// A Spoke is a host's end of its tunnels.
type Spoke struct {
	Host string
	Key  Key
	// Allow reports whether gateways may connect to an address.
	Allow func(address string) bool
}

// A Tunnel is one that a gateway has accepted.
type Tunnel struct {
	mux   *yamux.Session
	allow func(address string) bool
	// referred holds a token once the gateway has sent a [referral].
	referred chan struct{}
}

// Referred delivers once the gateway has a successor, to which another tunnel should be opened.
func (t *Tunnel) Referred() <-chan struct{} { return t.referred }

// Open opens a tunnel to the gateway at address, which must have this public key.
// The caller must go on to call [Tunnel.Serve].
func (s Spoke) Open(ctx context.Context, address, key string) (*Tunnel, error) {
	config, err := s.Key.tlsConfig(s.Host, func(_, got string) error {
		if got == "" || got != key {
			return errors.New("what answers there does not have the gateway's key")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	mux, err := yamux.Client(conn, muxConfig(), nil)
	if err != nil {
		conn.Close()
		return nil, err
	}
	// In TLS 1.3 a client has finished its handshake before the server judges it.
	defer context.AfterFunc(ctx, func() { mux.Close() })()
	if _, err := mux.Ping(); err != nil {
		mux.Close()
		return nil, fmt.Errorf("the gateway did not accept this host: %w", err)
	}
	return &Tunnel{mux: mux, allow: s.Allow, referred: make(chan struct{}, 1)}, nil
}

// Serve makes the gateway's connections until the tunnel ends, and returns why it
// did. Once leave is closed the gateway asks for no more, and ends the tunnel with
// the last of them. The end of ctx cuts them all.
func (t *Tunnel) Serve(ctx context.Context, leave <-chan struct{}) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tasks.Go(func() {
		defer t.mux.Close()
		select {
		case <-leave:
			if _, err := t.mux.OpenStream(ctx); err == nil {
				<-ctx.Done()
			}
		case <-ctx.Done():
		}
	})
	for {
		stream, err := t.mux.AcceptStream()
		if err != nil {
			return err
		}
		tasks.Go(func() { t.serveStream(ctx, stream) })
	}
}

// serveStream connects a stream to the instance that it asks for, and copies both ways
// until they end.
func (t *Tunnel) serveStream(ctx context.Context, stream *yamux.Stream) {
	answerAndClose := func(line string) {
		_ = writeLine(stream, line) // If this fails, the gateway has stopped waiting for it.
		stream.Close()
	}
	late := time.AfterFunc(stepTimeout, func() { reset(stream) })
	address, err := readLine(stream)
	if late.Stop(); err != nil {
		answerAndClose(err.Error())
		return
	}
	if address == referral {
		select {
		case t.referred <- struct{}{}:
		default:
		}
		answerAndClose("")
		return
	}
	instance, err := t.connect(ctx, address)
	if err != nil {
		answerAndClose(err.Error())
		return
	}
	defer instance.Close()
	defer context.AfterFunc(ctx, func() { abort(instance) })()
	if writeLine(stream, "") == nil {
		splice(stream, instance)
	}
}

// connect makes the connection that a new stream asks for.
func (t *Tunnel) connect(ctx context.Context, address string) (*net.TCPConn, error) {
	if !t.allow(address) {
		return nil, errors.New("none of its instances has a route to that address")
	}
	conn, err := (&net.Dialer{Timeout: stepTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}
