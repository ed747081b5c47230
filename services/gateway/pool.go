package gateway

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A pool holds an upstream's idle connections for [fetch].
//
// No goroutine watches them. Just before one is used again, a non-blocking read shows
// whether the instance has closed it or has sent something unasked.
type pool struct {
	// dial returns a [meteredConn].
	dial func(ctx context.Context, _, _ string) (net.Conn, error)
	// unsupported is set once a connection turns out not to be plain TCP, as one through a
	// tunnel. It cannot be checked in that way, so requests then use an [http.Transport].
	unsupported atomic.Bool

	mu   sync.Mutex
	idle []*pooledConn // the most recently used is last
}

// A pooledConn is an HTTP/1.1 connection, with what has been read ahead on it.
type pooledConn struct {
	*meteredConn
	pool   *pool
	socket syscall.RawConn
	// limit is what reader reads from.
	limit  io.LimitedReader
	reader *bufio.Reader
	// expiry is nil until the connection has first been idle.
	expiry *time.Timer
}

func (c *pooledConn) reused() bool { return c.expiry != nil }

// get returns an idle connection, or else a new one.
func (p *pool) get(ctx context.Context) (*pooledConn, error) {
	for c := p.pop(); c != nil; c = p.pop() {
		if c.expiry.Stop(); c.reusable() {
			return c, nil
		}
		c.Close()
	}
	return p.open(ctx)
}

func (p *pool) open(ctx context.Context) (*pooledConn, error) {
	conn, err := p.dial(ctx, "", "")
	if err != nil {
		return nil, err
	}
	c := &pooledConn{meteredConn: conn.(*meteredConn), pool: p, limit: io.LimitedReader{R: conn}}
	c.reader = bufio.NewReader(&c.limit)
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		c.socket, _ = tcp.SyscallConn() // It fails only on one that was never opened.
	} else {
		p.unsupported.Store(true)
	}
	return c, nil
}

func (p *pool) pop() *pooledConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	c := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	return c
}

// reusable reports whether c is open and has nothing to read. Stray bytes would be taken
// for the answer to the next client's request.
func (c *pooledConn) reusable() (reusable bool) {
	err := c.socket.Read(func(fd uintptr) bool {
		var b [1]byte
		_, err := syscall.Read(int(fd), b[:])
		reusable = errors.Is(err, syscall.EAGAIN)
		return true
	})
	return err == nil && reusable
}

// put takes back a connection whose response has been read to its end.
func (p *pool) put(c *pooledConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.socket == nil || c.reader.Buffered() > 0 || len(p.idle) >= maxIdle {
		c.Close()
		return
	}
	p.idle = append(p.idle, c)
	if c.expiry == nil {
		c.expiry = time.AfterFunc(upstreamIdle, func() { p.expire(c) })
	} else {
		c.expiry.Reset(upstreamIdle)
	}
}

func (p *pool) expire(c *pooledConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle, c); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		c.Close()
	}
}

func (p *pool) closeIdle() {
	for c := p.pop(); c != nil; c = p.pop() {
		c.expiry.Stop()
		c.Close()
	}
}
