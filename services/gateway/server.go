package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Nothing limits a body or a response, in size or in time.
const (
	maxHeader     = 64 << 10
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
)

// serve serves until ctx ends or the listener fails, and returns once every
// request has ended or has been cut.
func serve(ctx context.Context, config Config, handler http.Handler, certificates certificates) error {
	uncut, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	conns := newConnTracker()
	requests := &requestTracker{next: handler, conns: conns}
	server := &http.Server{
		Handler:           requests,
		Protocols:         new(http.Protocols),
		MaxHeaderBytes:    maxHeader,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          log.New(serverLog{config.Log}, "", 0),
		ConnState:         conns.note,
		BaseContext:       func(net.Listener) context.Context { return uncut },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	server.Protocols.SetHTTP1(true)
	var accepting sync.WaitGroup
	served := make(chan error, 1)
	if len(certificates) > 0 {
		server.Protocols.SetHTTP2(true)
		server.TLSConfig = &tls.Config{GetCertificate: certificates.choose}
		accepting.Go(func() { served <- server.ServeTLS(config.Listener, "", "") })
	} else {
		server.Protocols.SetUnencryptedHTTP2(true)
		accepting.Go(func() { served <- server.Serve(config.Listener) })
	}

	var failure error
	select {
	case err := <-served:
		failure = fmt.Errorf("accepting connections: %w", err)
	case <-ctx.Done():
	}

	requests.stopping.Store(true)
	config.Listener.Close()
	accepting.Wait()
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		conns.awaitRest(uncut)
		if err := server.Shutdown(uncut); errors.Is(err, context.Canceled) {
			server.Close()
		}
		requests.closeAndWait()
	}()
	select {
	case <-finished:
		return failure
	case <-config.Abort:
	case <-time.After(config.Linger):
	}
	config.Log.Warn("cutting whatever is still in flight")
	cut()
	<-finished
	return failure
}

type connKey struct{}

// A requestTracker lets a shutdown wait for every request. [http.Server.Shutdown] does not
// wait for upgraded connections, such as WebSockets.
type requestTracker struct {
	next  http.Handler
	conns *connTracker
	// active is read-locked by each request.
	active sync.RWMutex
	// stopping has each answer tell its client to use the connection no more.
	stopping atomic.Bool
}

func (t *requestTracker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !t.active.TryRLock() {
		panic(http.ErrAbortHandler)
	}
	defer t.active.RUnlock()
	conn := r.Context().Value(connKey{}).(net.Conn)
	if r.ProtoMajor > 1 {
		t.conns.forget(conn) // HTTP/2 has a way to close a connection that loses no request.
	}
	if r.ProtoMajor == 1 && r.Header.Get("Upgrade") != "" {
		t.conns.upgrades.Add(1)
		defer t.conns.upgrades.Add(-1)
		defer context.AfterFunc(r.Context(), func() { conn.Close() })()
	} else if t.stopping.Load() {
		w.Header().Set("Connection", "close") // Over HTTP/2, this sends a GOAWAY.
	}
	t.next.ServeHTTP(w, r)
}

// closeAndWait admits no more requests, and waits for the others to end.
func (t *requestTracker) closeAndWait() { t.active.Lock() }

// serverLog logs an HTTP server's own failures as errors. Its complaints about clients are
// debug lines, since any client can cause them.
type serverLog struct{ log *slog.Logger }

func (s serverLog) Write(p []byte) (int, error) {
	line := strings.TrimSpace(string(p))
	if strings.HasPrefix(line, "http: Accept error") || strings.Contains(line, ": panic serving") {
		s.log.Error(line)
	} else {
		s.log.Debug(line)
	}
	return len(p), nil
}
