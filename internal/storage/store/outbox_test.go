package store_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/storage/store"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
)

func hostEvent(id, host string) events.Event {
	return events.New("planner", id, time.Now(), events.HostChanged{Host: host, From: events.Silent, To: events.Online})
}

// deliver runs w.Deliver until the event with this id is stored.
func deliver(t *testing.T, conn *bus.Conn, w *store.Writer, id string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- w.Deliver(ctx) }()
	bustest.Eventually(t, "event "+id, func() bool { return len(done) > 0 || slices.Contains(bustest.EventIDs(t, conn), id) })
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func TestEventsGoOutOnceAndInOrderAcrossCrashes(t *testing.T) {
	t.Parallel()
	conn := bustest.Start(t).Connect()
	first := open(t, conn)
	commit(t, first, decision(1, 1), hostEvent("1", "a"), hostEvent("2", "b"))
	commit(t, first, decision(2, 1100), hostEvent("3", "c"))
	if ids := bustest.EventIDs(t, conn); len(ids) > 0 {
		t.Fatalf("%v went out before Deliver", ids)
	}
	// The first dies before it delivers, and the second before it notes that it has.
	deliver(t, conn, open(t, conn), "3")
	third := open(t, conn)
	commit(t, third, nil, hostEvent("4", "d"))
	deliver(t, conn, third, "4")
	if ids := bustest.EventIDs(t, conn); !slices.Equal(ids, []string{"1", "2", "3", "4"}) {
		t.Errorf("the stream holds %v", ids)
	}

	// A commit clears what has gone out, so the next writer leaves it alone. The
	// stream would hide a repeat, and a plain subscriber does not.
	commit(t, third, nil)
	sent := make(chan *nats.Msg, 8)
	if _, err := conn.NATS.ChanSubscribe("drover.host.changed.a", sent); err != nil {
		t.Fatal(err)
	}
	fourth := open(t, conn)
	commit(t, fourth, nil, hostEvent("5", "e"))
	deliver(t, conn, fourth, "5")
	if len(sent) > 0 {
		t.Error("an event was sent again after it had been cleared")
	}
}

func TestAnEventThatCannotBeSentHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	conn := bustest.Start(t).Connect()
	w := open(t, conn)
	var log strings.Builder
	w.Log = slog.New(slog.NewTextHandler(&log, nil))
	commit(t, w, nil, hostEvent("bad", "no subject"), hostEvent("good", "a"))
	deliver(t, conn, w, "good")
	if ids := bustest.EventIDs(t, conn); !slices.Equal(ids, []string{"good"}) || !strings.Contains(log.String(), "id=bad") {
		t.Errorf("the stream holds %v, and the log %q", ids, log.String())
	}
}
