package events_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
)

var healthy = events.HealthChanged{Host: "web-1", App: "shop", Resource: "api", From: events.Starting, To: events.Healthy}

func publish(t *testing.T, conn *bus.Conn, ids ...string) {
	t.Helper()
	for _, id := range ids {
		must(t, conn.Events.Publish(t.Context(), events.New("/test", id, time.Now(), healthy)))
	}
}

// wantStored subscribes up to the end of the stream.
func wantStored(t *testing.T, conn *bus.Conn, sub events.Subscription, want ...string) {
	t.Helper()
	var got []string
	sub.StopAtEnd = true
	must(t, conn.Events.Subscribe(t.Context(), sub, func(e events.Event) error {
		got = append(got, e.ID)
		return nil
	}))
	if !slices.Equal(got, want) {
		t.Errorf("%+v: got %q, want %q", sub, got, want)
	}
}

func consumers(t *testing.T, conn *bus.Conn) int {
	stream, err := conn.JetStream.Stream(t.Context(), events.Stream)
	must(t, err)
	return stream.CachedInfo().State.Consumers
}

func TestWhereASubscriptionBeginsAndEnds(t *testing.T) {
	conn := bustest.Start(t).Connect()
	wantStored(t, conn, events.Subscription{FromSequence: 1})
	publish(t, conn, "a", "a", "b")
	since := time.Now()
	publish(t, conn, "c")
	wantStored(t, conn, events.Subscription{FromSequence: 1}, "a", "b", "c")
	wantStored(t, conn, events.Subscription{FromSequence: 2}, "b", "c")
	wantStored(t, conn, events.Subscription{FromSequence: 9})
	wantStored(t, conn, events.Subscription{Since: since}, "c")
	wantStored(t, conn, events.Subscription{})
	wantStored(t, conn, events.Subscription{FromSequence: 1, Subjects: []string{"drover.host.>"}})
	wantStored(t, conn, events.Subscription{FromSequence: 2, Subjects: []string{events.Subject(events.TypeHealthChanged, "*.shop.>")}}, "b", "c")
	if n := consumers(t, conn); n != 0 {
		t.Errorf("%d consumers are left", n)
	}
}

func TestHandWrittenEventsAmongGarbage(t *testing.T) {
	conn := bustest.Start(t).Connect()
	for _, msg := range []nats.Msg{{Data: []byte(byHand)}, {Data: []byte("oops")}, {Data: []byte("{}"), Header: binary(nats.Header{"ce-subject": {"blog"}})}, {}} {
		msg.Subject = "drover.manifest.changed.shop"
		_, err := conn.JetStream.PublishMsg(t.Context(), &msg)
		must(t, err)
	}
	var good, bad []uint64
	sub := events.Subscription{FromSequence: 1, StopAtEnd: true, Malformed: func(_ string, sequence uint64, _ error) { bad = append(bad, sequence) }}
	must(t, conn.Events.Subscribe(t.Context(), sub, func(e events.Event) error {
		if e.Scope == "shop" {
			good = append(good, e.Sequence)
		}
		return nil
	}))
	if !slices.Equal(good, []uint64{1, 3}) || !slices.Equal(bad, []uint64{2, 4}) {
		t.Errorf("got events %v for shop, and garbage %v", good, bad)
	}
}

func TestDurableResumesWhereItStopped(t *testing.T) {
	server := bustest.Start(t)
	conn, sub := server.Connect(), events.Subscription{Durable: "pager"}
	publish(t, conn, "before")
	wantStored(t, conn, sub)
	publish(t, conn, "a", "b", "c")

	refusal := errors.New("not now")
	refuse := func(id string) {
		t.Helper()
		err := conn.Events.Subscribe(t.Context(), sub, func(e events.Event) error {
			if e.ID == id {
				return refusal
			}
			return nil
		})
		if !errors.Is(err, refusal) {
			t.Fatalf("got %v, want the handler's error", err)
		}
	}
	refuse("a")
	server.Stop()
	server.Resume()
	conn = server.Connect()

	ctx, cancel := context.WithCancel(t.Context())
	err := conn.Events.Subscribe(ctx, sub, func(e events.Event) error {
		if e.ID != "a" {
			t.Errorf("got %s, want the refused event and no other", e.ID)
		}
		cancel()
		return nil
	})
	if cancel(); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the context's error", err)
	}
	refuse("c")
	sub.FromSequence = 1
	wantStored(t, conn, sub, "c")
	wantStored(t, conn, sub)
}

func TestSubscriptionMissesNothingInARestart(t *testing.T) {
	for name, sub := range map[string]events.Subscription{"plain": {}, "durable": {Durable: "pager"}} {
		t.Run(name, func(t *testing.T) {
			server := bustest.Start(t)
			conn := server.Connect()
			publish(t, conn, "before")
			ctx, cancel := context.WithCancel(t.Context())
			got, done := make(chan string, 10), make(chan error)
			go func() {
				done <- conn.Events.Subscribe(ctx, sub, func(e events.Event) error {
					got <- e.ID
					return nil
				})
			}()
			bustest.Eventually(t, "the subscription to wait", func() bool { return waiting(t, conn) })
			for _, id := range []string{"before its first event", "after it"} {
				server.Stop()
				server.Resume()
				publish(t, server.Connect(), id)
				if next := <-got; next != id {
					t.Fatalf("got %q, want %q", next, id)
				}
			}
			server.Stop()
			cancel()
			if err := <-done; !errors.Is(err, context.Canceled) {
				t.Errorf("got %v, want the context's error", err)
			}
		})
	}
}

func TestASubscriberIsToldOnceWhenRetentionOvertakesIt(t *testing.T) {
	for name, subjects := range map[string][]string{"all": nil, "some": {"drover.health.>"}} {
		t.Run(name, func(t *testing.T) {
			conn := bustest.Start(t).Connect()
			var all []events.Event
			for n := range 100 {
				id := strconv.Itoa(n)
				all = append(all, events.New("/test", id, time.Now(), healthy), events.New("/other", id, time.Now(), events.HostChanged{Host: "h1"}))
			}
			must(t, conn.Publish(t.Context(), all...))
			stream, err := conn.JetStream.Stream(t.Context(), events.Stream)
			must(t, err)

			// What expired before the subscription began is no gap, and neither is what it leaves out.
			must(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(5)))
			gaps := 0
			sub := events.Subscription{Subjects: subjects, FromSequence: 1, StopAtEnd: true, Gap: func() { gaps++ }}
			must(t, conn.Events.Subscribe(t.Context(), sub, func(events.Event) error { return nil }))
			if gaps != 0 {
				t.Fatalf("%d gaps, with nothing missed", gaps)
			}
			must(t, conn.Events.Subscribe(t.Context(), sub, func(e events.Event) error {
				if e.Sequence == 5 {
					return stream.Purge(t.Context(), jetstream.WithPurgeSequence(197))
				}
				if e.Sequence >= 197 && gaps != 1 {
					t.Errorf("event %d came after %d gaps, want one", e.Sequence, gaps)
				}
				return nil
			}))
		})
	}
}

func TestASubscriberIsToldWhenTheStreamIsMadeAnew(t *testing.T) {
	conn := bustest.Start(t).Connect()
	publish(t, conn, "a", "b")
	var got []string
	enough := errors.New("enough")
	sub := events.Subscription{FromSequence: 2, Gap: func() { got = append(got, "gap") }}
	err := conn.Events.Subscribe(t.Context(), sub, func(e events.Event) error {
		if got = append(got, e.ID); e.ID != "b" {
			return enough
		}
		must(t, conn.JetStream.DeleteStream(t.Context(), events.Stream))
		_, err := conn.JetStream.CreateStream(t.Context(), bus.EventStream())
		publish(t, conn, "new")
		return err
	})
	if !errors.Is(err, enough) || !slices.Equal(got, []string{"b", "gap", "new"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

// waiting reports whether a subscriber has asked for events.
func waiting(t *testing.T, conn *bus.Conn) (found bool) {
	stream, err := conn.JetStream.Stream(t.Context(), events.Stream)
	must(t, err)
	for info := range stream.ListConsumers(t.Context()).Info() {
		found = found || info.NumWaiting > 0
	}
	return found
}

func TestSubscriptionEndsWithItsConnection(t *testing.T) {
	conn := bustest.Start(t).Connect()
	publish(t, conn, "a")
	err := conn.Events.Subscribe(t.Context(), events.Subscription{FromSequence: 1}, func(events.Event) error {
		conn.Close()
		return nil
	})
	if !errors.Is(err, nats.ErrConnectionClosed) {
		t.Errorf("got %v", err)
	}
}
