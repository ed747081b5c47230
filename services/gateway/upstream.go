package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	dialTimeout = 2 * time.Second
	// upstreamIdle is less than the keep-alive time of common servers, which is as
	// little as 2 s. A request that crosses a server's closing of the connection is
	// lost, as nothing shows that it was not acted on; so the gateway closes first.
	upstreamIdle = time.Second
	// maxIdle is for each upstream, and high enough that a burst redials nothing.
	maxIdle = 1024
	// maxResponseHeader bounds what a backend can make the gateway hold.
	maxResponseHeader = 1 << 20
)

// An endpoint is one port of an instance.
type endpoint struct{ instance, host, address string }

// A dialer connects to an address on one of the fleet's hosts.
type dialer func(ctx context.Context, host, address string) (net.Conn, error)

func dialDirect(ctx context.Context, _, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// A dialError is a failure to connect, as opposed to one on a connection.
type dialError struct{ error }

// An upstream holds the connections to an endpoint for as long as that is open.
// It shares them with no other, since addresses are reused and two hosts may have
// the same.
type upstream struct {
	endpoint
	fetches      pool
	http1, http2 *http.Transport

	// The router's lock covers the rest.
	backend *backend
	route   *route
	slot    int // in route.open
	failed  time.Time
	closed  bool
}

func newUpstream(at endpoint, b *backend, dial dialer) *upstream {
	connect := func(ctx context.Context, _, _ string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		conn, err := dial(ctx, at.host, at.address)
		if err != nil {
			return nil, dialError{err}
		}
		return &meteredConn{Conn: conn}, nil
	}
	var cleartext http.Protocols
	cleartext.SetUnencryptedHTTP2(true)
	return &upstream{
		endpoint: at,
		backend:  b,
		fetches:  pool{dial: connect},
		http1: &http.Transport{
			DialContext:            connect,
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxResponseHeader,
			MaxIdleConnsPerHost:    maxIdle,
			IdleConnTimeout:        upstreamIdle,
			ExpectContinueTimeout:  time.Second,
		},
		http2: &http.Transport{
			DialContext:            connect,
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxResponseHeader,
			Protocols:              &cleartext,
			// HTTP/2 announces its closing, so there is no need to be first.
			IdleConnTimeout: idleTimeout,
		},
	}
}

func (u *upstream) closeIdle() {
	u.fetches.closeIdle()
	u.http1.CloseIdleConnections()
	u.http2.CloseIdleConnections()
}

// A meteredConn counts the bytes sent on it, which can prove that a failed request never
// reached its instance.
type meteredConn struct {
	net.Conn
	// sent includes a write that is still under way.
	sent atomic.Int64
}

func (c *meteredConn) Write(p []byte) (int, error) {
	c.sent.Add(int64(len(p)))
	n, err := c.Conn.Write(p)
	c.sent.Add(int64(n - len(p)))
	return n, err
}

// CloseWrite passes on the half-close of an upgraded connection.
func (c *meteredConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
