package link

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
)

var testLink = Link[string, string, string]{Subject: "test.link"}

// A replica holds the values that go with a mirror.
type replica struct {
	mu        sync.Mutex
	values    map[string]string
	exchanges int
}

func (r *replica) take(changes Changes[string]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.exchanges++
	maps.Copy(r.values, changes.Put)
	for _, key := range changes.Delete {
		delete(r.values, key)
	}
}

func (r *replica) await(t *testing.T, what string, want map[string]string) {
	t.Helper()
	bustest.Eventually(t, what, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return maps.Equal(r.values, want)
	})
}

func (r *replica) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.exchanges
}

func feedOf(values map[string]string) *Feed[string] {
	feed := NewFeed[string]()
	for key, value := range values {
		feed.Put(key, value)
	}
	return feed
}

// serve answers the link with a heartbeat so slow that only news can bring an
// exchange.
func serve(t *testing.T, conn *bus.Conn, term int64, feed *Feed[string]) (up *replica, stop func()) {
	up = &replica{values: map[string]string{}}
	var mirror Mirror[string]
	sub, err := bus.Handle(conn.NATS, testLink.Subject, func(in bus.Incoming[Request[string, string], Reply[string]]) {
		up.take(mirror.Apply(in.Request.Page))
		in.Reply(Reply[string]{Page: feed.Since(in.Request.Seen), Seen: mirror.Cursor(), Term: term, Heartbeat: time.Hour})
	})
	if err != nil {
		t.Fatal(err)
	}
	testLink.Wake(conn.NATS)
	return up, func() { bus.Unsubscribe(sub) }
}

func dial(t *testing.T, conn *bus.Conn, feed *Feed[string]) (down *replica) {
	down = &replica{values: map[string]string{}}
	client := Client[string, string, string]{
		Link: testLink, Hello: func() string { return "hello" }, Feed: feed, Receive: down.take, Log: slog.New(slog.DiscardHandler),
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- client.Run(ctx, conn.NATS) }()
	t.Cleanup(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return down
}

func TestClientCarriesChangesBothWays(t *testing.T) {
	nats := bustest.Start(t)
	conn := nats.Connect()
	mine, theirs := feedOf(map[string]string{"a": "1"}), feedOf(map[string]string{"x": "1"})
	down := dial(t, nats.Connect(), mine)
	up, stop := serve(t, conn, 1, theirs)
	up.await(t, "the client's feed", map[string]string{"a": "1"})
	down.await(t, "the server's feed", map[string]string{"x": "1"})

	mine.Put("b", "2")
	mine.Delete("a")
	up.await(t, "the client's changes", map[string]string{"b": "2"})
	theirs.Put("x", "2")
	testLink.Wake(conn.NATS)
	down.await(t, "the server's change", map[string]string{"x": "2"})

	stop()
	up, _ = serve(t, conn, 2, feedOf(map[string]string{"y": "1"}))
	up.await(t, "a full copy for the new server", map[string]string{"b": "2"})
	down.await(t, "a full copy from the new server", map[string]string{"y": "1"})
}

func TestClientCarriesMoreThanOneMessageHolds(t *testing.T) {
	large := map[string]string{}
	for i := range 12 {
		large[fmt.Sprint(i)] = strings.Repeat("x", 100<<10)
	}
	nats := bustest.Start(t)
	up, _ := serve(t, nats.Connect(), 1, feedOf(large))
	down := dial(t, nats.Connect(), feedOf(large))
	up.await(t, "every page of the client's", large)
	down.await(t, "every page of the server's", large)
}

func TestClientWaitsOutNATS(t *testing.T) {
	nats := bustest.Start(t)
	conn, mine := nats.Connect(), NewFeed[string]()
	up, _ := serve(t, conn, 1, feedOf(map[string]string{"x": "1"}))
	dial(t, conn, mine).await(t, "the first exchange", map[string]string{"x": "1"})

	nats.Stop()
	bustest.Eventually(t, "the connection to drop", func() bool { return !conn.NATS.IsConnected() })
	mine.Put("a", "1")
	nats.Resume()
	up.await(t, "what changed during the outage", map[string]string{"a": "1"})
}

func TestClientIgnoresASucceededServer(t *testing.T) {
	nats := bustest.Start(t)
	conn, current := nats.Connect(), map[string]string{"x": "current"}
	_, stop := serve(t, conn, 2, feedOf(current))
	down := dial(t, nats.Connect(), NewFeed[string]())
	down.await(t, "the current server's feed", current)

	stop()
	stale, _ := serve(t, conn, 1, feedOf(map[string]string{"x": "stale"}))
	bustest.Eventually(t, "the stale server's answer to be read", func() bool { return stale.count() > 1 })
	down.await(t, "the feed to be left as it was", current)
}
