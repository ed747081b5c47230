package store

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
)

// Watch returns a channel that holds a token after each commit, until ctx ends.
func Watch(ctx context.Context, conn *bus.Conn) (<-chan struct{}, error) {
	consumer, err := conn.JetStream.OrderedConsumer(ctx, bus.StateStream, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{bus.StatePrefix + headKey}, DeliverPolicy: jetstream.DeliverNewPolicy, InactiveThreshold: readerLinger,
		HeadersOnly: true,
	})
	if err != nil {
		return nil, err
	}
	commits := make(chan struct{}, 1)
	consuming, err := consumer.Consume(func(jetstream.Msg) {
		select {
		case commits <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, consuming.Stop)
	return commits, nil
}
