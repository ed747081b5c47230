package gateway

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// restAfter is how long a connection must have been idle for a shutdown to close it. A
	// client that is sending one request after another has sent the next by then.
	restAfter = time.Second
	restPoll  = 20 * time.Millisecond
)

// A connTracker lets a shutdown wait until no request is on its way. [http.Server.Shutdown]
// drops one that it has yet to read, which the client cannot tell from one that was acted on.
type connTracker struct {
	// idleSince holds, for each connection, the time since epoch at which it fell idle,
	// or zero while it is new or busy.
	idleSince sync.Map
	epoch     time.Time
	// upgrades counts the requests that may have taken their connection from the server.
	upgrades atomic.Int64
}

func newConnTracker() *connTracker { return &connTracker{epoch: time.Now()} }

// note is an [http.Server.ConnState].
func (t *connTracker) note(conn net.Conn, state http.ConnState) {
	var since time.Duration
	switch state {
	case http.StateNew:
		t.idleSince.Store(conn, new(atomic.Int64))
	case http.StateHijacked, http.StateClosed:
		t.forget(conn)
	case http.StateIdle:
		since = time.Since(t.epoch)
		fallthrough
	case http.StateActive:
		if entry, ok := t.idleSince.Load(conn); ok {
			entry.(*atomic.Int64).Store(int64(since))
		}
	}
}

func (t *connTracker) forget(conn net.Conn) { t.idleSince.Delete(conn) }

// awaitRest returns once every connection has closed or been idle for [restAfter], or ctx ends.
func (t *connTracker) awaitRest(ctx context.Context) {
	for !t.atRest() && ctx.Err() == nil {
		time.Sleep(restPoll)
	}
}

func (t *connTracker) atRest() bool {
	if t.upgrades.Load() > 0 {
		return false
	}
	for _, entry := range t.idleSince.Range {
		if since := time.Duration(entry.(*atomic.Int64).Load()); since == 0 || time.Since(t.epoch)-since < restAfter {
			return false
		}
	}
	return true
}
