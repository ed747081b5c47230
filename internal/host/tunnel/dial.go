package tunnel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

// ErrDown is the cause of a failure to dial a host that has no tunnel.
var ErrDown = errors.New("its tunnel is down")

// Dial connects to an address on a host, through the newest of its tunnels. It
// returns once the host has made the connection.
func (h *Hub) Dial(ctx context.Context, host, address string) (net.Conn, error) {
	c, err := h.open(ctx, host)
	if err == nil {
		if err = c.request(ctx, address); err == nil {
			return c, nil
		}
		c.Close()
	}
	return nil, fmt.Errorf("dialling %s on host %s: %w", address, host, err)
}

// open returns a new stream, and counts it, so that a tunnel which is leaving stays open
// until the stream ends.
func (h *Hub) open(ctx context.Context, host string) (*conn, error) {
	h.mu.Lock()
	s := h.current(host)
	if s != nil {
		s.streams++
	}
	h.mu.Unlock()
	if s == nil {
		return nil, ErrDown
	}
	release := func() { h.update(s, func() { s.streams-- }) }
	stream, err := s.mux.OpenStream(ctx)
	if err != nil {
		release()
		return nil, err
	}
	return &conn{Stream: stream, release: release}, nil
}

// request has the host connect the stream to an address.
func (c *conn) request(ctx context.Context, address string) error {
	stop := context.AfterFunc(ctx, func() { _ = c.SetDeadline(time.Now()) })
	var refusal string
	err := writeLine(c, address)
	if err == nil {
		refusal, err = readLine(c)
	}
	if !stop() || err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if refusal != "" {
		return errors.New(refusal)
	}
	return nil
}
