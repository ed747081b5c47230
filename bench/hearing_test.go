package bench

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

// A hearing is a subscription, through JetStream, to a fleet's events of one type.
type hearing[T events.Payload] struct {
	b     *testing.B
	heard chan heardEvent
}

type heardEvent struct {
	events.Event
	at time.Time
}

// hear subscribes from the fleet's first event on.
func hear[T events.Payload](b *testing.B, f *rig.Fleet) hearing[T] {
	b.Helper()
	client, err := events.NewClient(f.Connect())
	rig.Check(b, err)
	var data T
	sub := events.Subscription{Subjects: []string{events.Subject(data.EventType(), ">")}, FromSequence: 1}
	// The buffer keeps an event's time from depending on when it is asked for.
	h := hearing[T]{b, make(chan heardEvent, 10_000)}
	go func() {
		// If this fails, until gives up.
		_ = client.Subscribe(b.Context(), sub, func(e events.Event) error {
			h.heard <- heardEvent{e, time.Now()}
			return nil
		})
	}()
	return h
}

// until passes over events until one matches, and returns when that one came.
func (h hearing[T]) until(what string, match func(T) bool) time.Time {
	h.b.Helper()
	for giveUp := time.After(rig.Patience); ; {
		select {
		case e := <-h.heard:
			data, err := events.As[T](e.Event)
			if rig.Check(h.b, err); match(data) {
				return e.at
			}
		case <-giveUp:
			h.b.Fatalf("gave up waiting for %s", what)
		}
	}
}

// jetStreamFloor returns a function that times one message of 600 bytes from its
// publisher to its consumer, through a stream of its own on the fleet's server.
func jetStreamFloor(b *testing.B, f *rig.Fleet) func() time.Duration {
	b.Helper()
	const subject = "floor"
	js, err := jetstream.New(f.Connect())
	rig.Check(b, err)
	stream, err := js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "FLOOR", Subjects: []string{subject}})
	rig.Check(b, err)
	consumer, err := stream.OrderedConsumer(b.Context(), jetstream.OrderedConsumerConfig{})
	rig.Check(b, err)
	received := make(chan time.Time, 1)
	consuming, err := consumer.Consume(func(jetstream.Msg) { received <- time.Now() })
	rig.Check(b, err)
	b.Cleanup(consuming.Stop)

	return func() time.Duration {
		ctx, cancel := context.WithTimeout(b.Context(), rig.Patience)
		defer cancel()
		published := time.Now()
		_, err := js.Publish(ctx, subject, make([]byte, 600))
		rig.Check(b, err)
		select {
		case at := <-received:
			return at.Sub(published)
		case <-ctx.Done():
			b.Fatal("gave up waiting for the floor's message")
			return 0
		}
	}
}
