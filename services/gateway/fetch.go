package gateway

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync"
)

var errUnaskedUpgrade = errors.New("it switched protocols without being asked to")

// writers are needed only while a request is written, and so not by an open stream.
var writers = sync.Pool{New: func() any { return bufio.NewWriter(nil) }}

// isFetch reports whether a request is safe to repeat, and has nothing to send
// once its header has gone.
func isFetch(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.Body == nil && r.Header["Upgrade"] == nil
}

// fetch sends a request that [isFetch] accepts, in the caller's goroutine. An
// [http.Transport] would use two more goroutines, for as long as the response streams.
func fetch(p *pool, out *http.Request, gotConn func(net.Conn)) (*http.Response, error) {
	ctx := out.Context()
	// A request is repeated at most once, on a new connection. Otherwise one that crashes
	// its handler would be sent on every idle connection in turn.
	for connect := p.get; ; connect = p.open {
		c, err := connect(ctx)
		if err != nil {
			// A client that has left says nothing of whether the instance can be reached.
			return nil, cmp.Or(ctx.Err(), err)
		}
		gotConn(c.meteredConn)
		body := &fetchedBody{conn: c, stopWatching: context.AfterFunc(ctx, func() { c.Close() })}
		response, err := c.roundTrip(out)
		if err == nil {
			body.reader, body.ended, body.last = response.Body, response.Body == http.NoBody, response.Close
			response.Body = body
			return response, nil
		}
		body.Close()
		// An instance may close an idle connection just as a request goes out on it.
		if unanswered := c.limit.N == maxResponseHeader; !unanswered || !c.reused() || ctx.Err() != nil {
			return nil, err
		}
	}
}

func (c *pooledConn) roundTrip(out *http.Request) (*http.Response, error) {
	c.limit.N = maxResponseHeader
	if err := c.send(out); err != nil {
		return nil, err
	}
	for {
		response, err := http.ReadResponse(c.reader, out)
		switch {
		case err != nil:
			return nil, err
		case response.StatusCode == http.StatusSwitchingProtocols:
			return nil, errUnaskedUpgrade
		case response.StatusCode/100 != 1:
			c.limit.N = math.MaxInt64
			return response, nil
		}
		// This is how a ReverseProxy asks for interim responses, such as early hints.
		if trace := httptrace.ContextClientTrace(out.Context()); trace != nil && trace.Got1xxResponse != nil {
			if err := trace.Got1xxResponse(response.StatusCode, textproto.MIMEHeader(response.Header)); err != nil {
				return nil, err
			}
		}
	}
}

func (c *pooledConn) send(out *http.Request) error {
	w := writers.Get().(*bufio.Writer)
	defer writers.Put(w)
	w.Reset(c.meteredConn)
	defer w.Reset(nil)
	if err := out.Write(w); err != nil {
		return err
	}
	return w.Flush()
}

// A fetchedBody holds its connection until it is closed, or its client leaves.
type fetchedBody struct {
	reader io.Reader
	conn   *pooledConn
	// stopWatching undoes the arrangement that closes conn when the client leaves. It
	// returns false if that has happened, or has been undone, already.
	stopWatching func() bool
	// last is true if the instance will take no other request on conn.
	ended, last bool
}

func (b *fetchedBody) Read(p []byte) (int, error) {
	n, err := b.reader.Read(p)
	b.ended = err == io.EOF
	return n, err
}

// Close does not read out what is left, which may never end.
func (b *fetchedBody) Close() error {
	switch {
	case !b.stopWatching(): // It has been closed, or given back, already.
	case b.ended && !b.last:
		b.conn.pool.put(b.conn)
	default:
		return b.conn.Close()
	}
	return nil
}
