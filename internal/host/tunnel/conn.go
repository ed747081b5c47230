package tunnel

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

// closeWait is how long an instance has to take the last of what it was sent.
const closeWait = 30 * time.Second

// A conn is the gateway's end of a stream, and behaves as a TCP connection does.
type conn struct {
	*yamux.Stream
	// release is called once, when the stream is over at both ends.
	release func()
	closed  atomic.Bool
	// reading is read-locked by a Read, and locked to take over from it on closing.
	reading sync.RWMutex
}

func (c *conn) Read(p []byte) (int, error) {
	if c.closed.Load() || !c.reading.TryRLock() {
		return 0, net.ErrClosed
	}
	defer c.reading.RUnlock()
	n, err := strictReader{c.Stream}.Read(p)
	if err != nil && c.closed.Load() {
		return 0, net.ErrClosed
	}
	return n, err
}

// Close delivers what has been written. If the instance goes on sending, its
// connection is reset: it would otherwise stall, and never learn why.
func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	_ = c.SetDeadline(time.Now()) // A stream takes any deadline.
	go func() {
		defer c.release()
		defer reset(c.Stream)
		c.reading.Lock()
		if c.CloseWrite() == nil && c.SetReadDeadline(time.Now().Add(closeWait)) == nil {
			_, _ = c.Stream.Read(make([]byte, 1)) // Whatever comes ends the wait.
		}
	}()
	return nil
}

// reset frees a stream at both ends. It does nothing to one that both have closed.
func reset(stream *yamux.Stream) { _ = stream.Reset() }

var errBroken = errors.New("the connection through the tunnel broke")

// A strictReader returns io.EOF only where the other end has ended the stream. Yamux also
// passes on the io.EOF of the tunnel's own connection, wrapped or with data.
type strictReader struct{ stream *yamux.Stream }

func (r strictReader) Read(p []byte) (int, error) {
	switch n, err := r.stream.Read(p); {
	case n > 0:
		return n, nil
	case errors.Is(err, yamux.ErrStreamReset):
		return 0, errBroken
	default:
		return 0, err
	}
}

// splice joins a stream to an instance's connection until both ways have ended.
// It passes on an end as an end, and a failure as a reset.
func splice(stream *yamux.Stream, instance *net.TCPConn) {
	var up sync.WaitGroup
	up.Go(func() {
		_, err := io.Copy(instance, strictReader{stream})
		if err != nil {
			// If it is the instance that takes no more, its answer may still be under way.
			_, err = io.Copy(io.Discard, strictReader{stream})
		}
		if err != nil {
			abort(instance)
		}
		_ = instance.CloseWrite() // The other way meets any failure too.
	})
	if _, err := io.Copy(stream, instance); err != nil || stream.CloseWrite() != nil {
		reset(stream)
		abort(instance)
	}
	up.Wait()
}

// abort closes a connection with a reset.
func abort(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // This fails only if it is closed already.
	conn.Close()
}
