package gateway

import (
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
)

// An attempt is one try at sending a request to one upstream. It keeps the
// evidence of whether the backend may have seen any of it.
type attempt struct {
	body *retryableBody
	// conn is the last connection that the attempt was given, and sentBefore how many bytes
	// had been sent on it by then.
	conn       *meteredConn
	sentBefore int64
	// wroteEarlier is true if the attempt may have written to an earlier connection.
	wroteEarlier bool
}

// send sends out, the gateway's version of in.
func (a *attempt) send(u *upstream, in, out *http.Request) (*http.Response, error) {
	copied, target := *out, *out.URL
	target.Scheme, target.Host = "http", u.address
	out, copied.URL = &copied, &target
	if isFetch(out) && !isGRPC(in) && !u.fetches.unsupported.Load() {
		return fetch(&u.fetches, out, a.gotConn)
	}
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { a.gotConn(info.Conn) }}
	out = out.WithContext(httptrace.WithClientTrace(out.Context(), trace))
	if out.Body != nil {
		a.body = &retryableBody{reader: out.Body}
		if in.ProtoMajor == 2 {
			a.body.interrupt = in.Body
		}
		out.Body = a.body
	}
	if isGRPC(in) {
		return u.http2.RoundTrip(out)
	}
	return u.http1.RoundTrip(out)
}

// isGRPC is false for gRPC-Web, which needs nothing of HTTP/2.
func isGRPC(r *http.Request) bool {
	rest, ok := strings.CutPrefix(r.Header.Get("Content-Type"), "application/grpc")
	return ok && r.ProtoMajor == 2 && (rest == "" || rest[0] == '+' || rest[0] == ';')
}

func (a *attempt) gotConn(given net.Conn) {
	conn, metered := given.(*meteredConn)
	a.wroteEarlier = a.wrote() || !metered
	if metered {
		a.conn, a.sentBefore = conn, conn.sent.Load()
	}
}

func (a *attempt) wrote() bool {
	return a.wroteEarlier || a.conn != nil && a.conn.sent.Load() != a.sentBefore
}

// withdraw ends a failed attempt, and reports whether the request is as good as
// new: no byte of it was sent, and none of its body was read.
func (a *attempt) withdraw() bool { return !a.wrote() && (a.body == nil || a.body.takeBack()) }

// The states of a [retryableBody].
const (
	bodyUnread int32 = iota
	bodyReading
	bodyRead
	bodyTakenBack
)

// A retryableBody is a request's body that can be taken back from a transport, for another
// attempt, as long as none of it has been read. The transport's goroutines may outlast
// their attempt, so it then refuses their reads.
type retryableBody struct {
	reader io.Reader
	// interrupt, if set, ends a read that is waiting for the client. A gRPC call
	// that its server has ended would otherwise last until the client next spoke.
	interrupt io.Closer
	state     atomic.Int32
}

func (b *retryableBody) Read(p []byte) (int, error) {
	if !b.state.CompareAndSwap(bodyUnread, bodyReading) {
		switch b.state.Load() {
		case bodyRead:
			return 0, io.EOF
		case bodyTakenBack:
			return 0, http.ErrBodyReadAfterClose
		}
	}
	n, err := b.reader.Read(p)
	if err == io.EOF {
		b.state.Store(bodyRead)
	}
	return n, err
}

// Close leaves a body that has not been read fit for another attempt.
func (b *retryableBody) Close() error {
	if b.takeBack() || b.interrupt == nil {
		return nil
	}
	return b.interrupt.Close()
}

// takeBack reports whether the body is unread, in which case it stays so.
func (b *retryableBody) takeBack() bool {
	return b.state.CompareAndSwap(bodyUnread, bodyTakenBack) || b.state.Load() == bodyTakenBack
}
