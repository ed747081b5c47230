package tunnel

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-yamux/v5"
	"golang.org/x/time/rate"
)

// acceptRetry is the pause after a failure to accept, as for want of descriptors.
const acceptRetry = 100 * time.Millisecond

// A Hub is a gateway's end of its tunnels.
type Hub struct {
	log     *slog.Logger
	changed func(host string)
	// refusals limits their logging, since anyone can cause one.
	refusals rate.Sometimes
	// referred ends when [Hub.Refer] is called.
	referred context.Context
	refer    func()

	mu   sync.Mutex
	keys map[string]string
	// sessions holds each host's tunnels, oldest first. There are several while one
	// is leaving, or has yet to be found dead.
	sessions map[string][]*session
}

// A session is one tunnel. The hub's lock covers streams and leaving.
type session struct {
	mux       *yamux.Session
	host, key string
	streams   int
	leaving   bool
}

// NewHub returns a hub that admits nobody. It calls changed when one of a host's
// tunnels opens, begins to leave or ends. Connections to that host should then be
// closed as they fall idle, since a tunnel that is leaving waits for them.
func NewHub(log *slog.Logger, changed func(host string)) *Hub {
	h := &Hub{log: log, changed: changed, refusals: rate.Sometimes{Interval: 10 * time.Second}, sessions: map[string][]*session{}}
	h.referred, h.refer = context.WithCancel(context.Background())
	return h
}

// Refer leaves the listener to a successor that shares it, and has each host open a
// tunnel to that. The hub's own tunnels stay open.
func (h *Hub) Refer() { h.refer() }

// sendReferral has a host open another tunnel. One that cannot does so once this one has ended.
func (h *Hub) sendReferral(ctx context.Context, s *session) {
	stream, err := s.mux.OpenStream(ctx)
	if err != nil {
		return
	}
	c := &conn{Stream: stream, release: func() {}}
	defer c.Close()
	if c.request(ctx, referral) != nil {
		h.update(s, func() { s.leaving = true })
		h.changed(s.host)
	}
}

// Admit sets the hosts that may have a tunnel, with the public key of each, and
// cuts all other tunnels.
func (h *Hub) Admit(keys map[string]string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.keys = keys
	for host, sessions := range h.sessions {
		for _, s := range sessions {
			if s.key != keys[host] {
				s.leaving = true
				go s.mux.Close() // It may wait for the network.
			}
		}
	}
}

// Admits reports whether a host is to be reached through a tunnel.
func (h *Hub) Admits(host string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.keys[host] != ""
}

// Missing returns the hosts that are admitted and have no tunnel to dial through.
func (h *Hub) Missing() (hosts []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for host := range h.keys {
		if h.current(host) == nil {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return hosts
}

func (h *Hub) current(host string) *session {
	for _, s := range slices.Backward(h.sessions[host]) {
		if !s.leaving {
			return s
		}
	}
	return nil
}

// Serve takes tunnels until ctx ends, and then closes them and the listener.
func (h *Hub) Serve(ctx context.Context, listener net.Listener, key Key) error {
	config, err := key.tlsConfig("gateway", func(host, key string) error {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.check(host, key)
	})
	if err != nil {
		return err
	}
	var tunnels sync.WaitGroup
	defer tunnels.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { listener.Close() })
	defer context.AfterFunc(h.referred, func() { listener.Close() })()
	for {
		switch raw, err := listener.Accept(); {
		case err == nil:
			tunnels.Go(func() {
				defer context.AfterFunc(ctx, func() { raw.Close() })()
				h.serveTunnel(ctx, tls.Server(raw, config))
			})
		case errors.Is(err, net.ErrClosed):
			if h.referred.Err() != nil {
				<-ctx.Done()
			}
			return nil
		default:
			h.refusals.Do(func() { h.log.Error("cannot accept tunnels", "error", err) })
			time.Sleep(acceptRetry)
		}
	}
}

func (h *Hub) check(host, key string) error {
	switch want := h.keys[host]; {
	case want == "":
		return fmt.Errorf("the fleet has no tunnelled host named %.80q", host)
	case want != key:
		return fmt.Errorf("it does not have the key of host %s", host)
	}
	return nil
}

// serveTunnel runs one host's tunnel, from its handshake until it closes.
func (h *Hub) serveTunnel(ctx context.Context, conn *tls.Conn) {
	defer conn.Close()
	s, err := h.join(ctx, conn)
	if err != nil {
		h.refusals.Do(func() { h.log.Warn("refused a tunnel", "from", conn.RemoteAddr(), "error", err) })
		return
	}
	log := h.log.With("host", s.host, "from", conn.RemoteAddr())
	log.Info("a tunnel is open")
	h.changed(s.host)
	defer context.AfterFunc(h.referred, func() { h.sendReferral(ctx, s) })()

	if _, err := s.mux.AcceptStream(); err == nil {
		log.Info("a tunnel is finishing its connections")
		h.update(s, func() { s.leaving = true })
		h.changed(s.host)
		<-s.mux.CloseChan()
	} else if ctx.Err() == nil {
		log.Warn("a tunnel is lost", "error", err)
	}
	s.mux.Close()
	h.forget(s)
	h.changed(s.host)
}

func (h *Hub) join(ctx context.Context, conn *tls.Conn) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	host, key := peer(conn.ConnectionState())
	h.mu.Lock()
	defer h.mu.Unlock()
	// The host may have been removed during the handshake.
	if err := h.check(host, key); err != nil {
		return nil, err
	}
	mux, err := yamux.Server(conn, muxConfig(), nil)
	if err != nil {
		return nil, err
	}
	s := &session{mux: mux, host: host, key: key}
	h.sessions[host] = append(h.sessions[host], s)
	return s, nil
}

// update changes a session, and ends it if it is leaving and has nothing left.
func (h *Hub) update(s *session, change func()) {
	h.mu.Lock()
	change()
	finished := s.leaving && s.streams == 0
	h.mu.Unlock()
	if finished {
		s.mux.Close()
	}
}

func (h *Hub) forget(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sessions[s.host] = slices.DeleteFunc(h.sessions[s.host], func(other *session) bool { return other == s })
	if len(h.sessions[s.host]) == 0 {
		delete(h.sessions, s.host)
	}
}
