// Package probe asks an instance one question over the network and judges the
// answer.
//
// Each probe has a connection of its own, straight to the address it was given.
// The error of one that fails is a short line that says what was expected and
// what came back, and is safe to send off the host.
package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/drover-fleet/drover/pkg/manifest"
)

// MaxAnswer is the most that is read of an answer, in bytes.
const MaxAnswer = 64 << 10

// A Prober probes one port of an instance.
type Prober struct {
	// Address is the port's IP:PORT.
	Address string
	// Timeout bounds each probe, from the dial to the last byte.
	Timeout time.Duration
	Quoter  Quoter
	// Proxied is true if something accepts connections on the instance's behalf, as
	// Docker does, and hangs up on finding that nothing listens.
	Proxied bool
}

// Check runs a check of any kind but exec, which needs the instance's driver.
func (p Prober) Check(ctx context.Context, check manifest.Check) error {
	switch {
	case check.HTTP != nil:
		_, err := p.http(ctx, *check.HTTP, untilDecided)
		return err
	case check.WebSocket != nil:
		return p.WebSocket(ctx, *check.WebSocket)
	case check.GRPC != nil:
		return p.GRPC(ctx, *check.GRPC)
	case check.TCP != nil:
		return p.TCP(ctx)
	}
	return errors.New("this host's version of Drover does not know that kind of check")
}

// TCP passes if the port accepts a connection.
func (p Prober) TCP(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	conn, err := p.dial(ctx)
	if err == nil && p.Proxied {
		err = staysOpen(conn, min(proxyPatience, p.Timeout/2))
	}
	if err != nil {
		return failure("tcp", "a connection", p.describe(ctx, err))
	}
	return nil
}

// proxyPatience is how long a proxy is given to hang up.
const proxyPatience = 250 * time.Millisecond

// staysOpen fails if the other end closes, having sent nothing, within the time given.
func staysOpen(conn net.Conn, patience time.Duration) error {
	if err := conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return nil
}

// dial returns a connection that is closed when ctx ends, so that nothing a
// library does with it can outlast the probe.
func (p Prober) dial(ctx context.Context) (net.Conn, error) {
	conn, _, err := p.connect(ctx)
	return conn, err
}

// connect is dial, and also returns a function that closes the connection. Calling that
// saves the goroutine that would close it when ctx ends.
func (p Prober) connect(ctx context.Context) (conn net.Conn, disconnect func(), err error) {
	dialer := net.Dialer{KeepAlive: -1}
	if conn, err = dialer.DialContext(ctx, "tcp", p.Address); err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	return conn, func() {
		stop()
		conn.Close()
	}, nil
}

func failure(question, expected, got string) error {
	return fmt.Errorf("%s: expected %s, got %s", question, expected, got)
}

// describe says what came in place of an answer.
func (p Prober) describe(ctx context.Context, err error) string {
	if expired(ctx) {
		return fmt.Sprintf("no answer within %s", p.Timeout)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "a closed connection"
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	// A parser's complaint may repeat what the instance sent.
	return "the error " + p.Quoter.Quote(err.Error())
}

// expired asks the clock, since a socket can time out just before ctx does.
func expired(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && !time.Now().Before(deadline)
}

// withLeadingSlash keeps a path from being read as part of the address before it.
func withLeadingSlash(path string) string { return "/" + strings.TrimPrefix(path, "/") }
