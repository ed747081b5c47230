package events

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Stream is the JetStream stream that holds every event of a fleet.
const Stream = "DROVER_EVENTS"

// A Client publishes and receives a fleet's events.
type Client struct {
	js jetstream.JetStream
}

// NewClient returns a client that uses nc, which stays the caller's to close.
func NewClient(nc *nats.Conn) (*Client, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	return &Client{js: js}, nil
}

// Publish returns once the fleet has stored e. It is safe to repeat.
func (c *Client) Publish(ctx context.Context, e Event) error {
	msg, err := e.Message()
	if err == nil {
		_, err = c.js.PublishMsg(ctx, msg)
	}
	if err != nil {
		return fmt.Errorf("publishing %s: %w", e.Subject(), err)
	}
	return nil
}

// A Subscription says which events to receive.
type Subscription struct {
	// Subjects are NATS subjects, such as "drover.health.>". None means all.
	Subjects []string
	// Durable names a place in the stream that the fleet remembers, so that a
	// subscriber that was down gets what it missed.
	Durable string
	// FromSequence begins at that place in the stream; 1 is the oldest event.
	FromSequence uint64
	// Since begins with the events stored after that time. With neither Since
	// nor FromSequence, a new subscription begins with the next event.
	Since time.Time
	// StopAtEnd ends the subscription once no stored event is left.
	StopAtEnd bool
	// Malformed, if set, is told of each message that is skipped because it is
	// not a CloudEvent.
	Malformed func(subject string, sequence uint64, err error)
}

// Subscribe calls handle with each event in order, until ctx ends or handle
// returns an error. A durable subscription gets that event again next time.
func (c *Client) Subscribe(ctx context.Context, sub Subscription, handle func(Event) error) error {
	consumer, err := c.consumer(ctx, sub)
	if err != nil {
		return fmt.Errorf("subscribing to %s: %w", Stream, err)
	}
	if info := consumer.CachedInfo(); sub.StopAtEnd && info.NumPending == 0 && info.NumAckPending == 0 {
		return nil
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if errors.Is(err, jetstream.ErrNoHeartbeat) {
			continue // The iterator asks again by itself.
		}
		if err != nil {
			return err
		}
		last, err := sub.deliver(msg, handle)
		if err != nil || last && sub.StopAtEnd {
			return err
		}
	}
}

// deliver hands one message over, and reports whether it was the last stored.
func (s Subscription) deliver(msg jetstream.Msg, handle func(Event) error) (last bool, err error) {
	meta, err := msg.Metadata()
	if err != nil {
		return false, err
	}
	if e, malformed := Decode(msg.Headers(), msg.Data()); malformed == nil {
		e.Sequence = meta.Sequence.Stream
		err = handle(e)
	} else if s.Malformed != nil {
		s.Malformed(msg.Subject(), meta.Sequence.Stream, malformed)
	}
	switch {
	case s.Durable != "" && err != nil:
		err = errors.Join(err, msg.Nak())
	case s.Durable != "":
		err = msg.Ack()
	}
	return meta.NumPending == 0, err
}

func (c *Client) consumer(ctx context.Context, sub Subscription) (jetstream.Consumer, error) {
	config := jetstream.ConsumerConfig{Durable: sub.Durable, FilterSubjects: sub.Subjects, DeliverPolicy: jetstream.DeliverNewPolicy}
	switch {
	case sub.FromSequence > 0:
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, sub.FromSequence
	case !sub.Since.IsZero():
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &sub.Since
	}
	if sub.Durable == "" {
		return c.js.OrderedConsumer(ctx, Stream, jetstream.OrderedConsumerConfig{
			FilterSubjects: config.FilterSubjects, DeliverPolicy: config.DeliverPolicy,
			OptStartSeq: config.OptStartSeq, OptStartTime: config.OptStartTime,
		})
	}
	// A durable consumer keeps the beginning that it was made with.
	if existing, err := c.js.Consumer(ctx, Stream, sub.Durable); err == nil {
		config = existing.CachedInfo().Config
		config.FilterSubject, config.FilterSubjects = "", sub.Subjects
	}
	// One event in flight keeps the order when a subscriber fails or dies.
	config.MaxAckPending = 1
	return c.js.CreateOrUpdateConsumer(ctx, Stream, config)
}
