package rig

import (
	"encoding/json"

	"github.com/nats-io/nats.go"
)

// Connect returns a plain NATS client, which knows nothing of Drover.
func (f *Fleet) Connect() *nats.Conn {
	f.t.Helper()
	conn, err := nats.Connect(f.Setting("DROVER_NATS"), nats.Timeout(Patience))
	Check(f.t, err)
	f.t.Cleanup(conn.Close)
	return conn
}

// Publish sends a message with no headers, as `nats pub` does.
func (f *Fleet) Publish(subject, body string) {
	f.t.Helper()
	conn := f.Connect()
	Check(f.t, conn.Publish(subject, []byte(body)))
	Check(f.t, conn.Flush())
}

// A Subscriber hears the events whose data is a T.
type Subscriber[T any] struct {
	fleet *Fleet
	sub   *nats.Subscription
}

// Subscribe listens to a subject from now on, with a plain NATS client.
func Subscribe[T any](f *Fleet, subject string) Subscriber[T] {
	f.t.Helper()
	conn := f.Connect()
	sub, err := conn.SubscribeSync(subject)
	Check(f.t, err)
	Check(f.t, conn.Flush())
	return Subscriber[T]{f, sub}
}

// Next waits for the next event, and returns its data.
func (s Subscriber[T]) Next() T {
	t := s.fleet.t
	t.Helper()
	message, err := s.sub.NextMsg(Patience)
	if err != nil {
		t.Fatalf("waiting for an event on %s: %v", s.sub.Subject, err)
	}
	var event struct {
		SpecVersion, ID, Source, Type string
		Data                          T
	}
	if err := json.Unmarshal(message.Data, &event); err != nil || event.SpecVersion != "1.0" || event.ID == "" || event.Source == "" || event.Type == "" {
		t.Fatalf("%s is not a structured CloudEvent (%v): %s", message.Subject, err, message.Data)
	}
	return event.Data
}
