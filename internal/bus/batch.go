package bus

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// MaxBatch is how many messages JetStream takes in one atomic batch.
const MaxBatch = 1000

// SendBatch makes one attempt to store messages in one stream, all or none of
// them, at a cost that hardly grows with their number.
// It returns the sequence of the last.
func (c *Conn) SendBatch(ctx context.Context, messages []*nats.Msg) (uint64, error) {
	if len(messages) == 1 {
		return c.sendOnce(ctx, messages[0])
	}
	id := rand.Text()
	numbered := func(n int) *nats.Msg {
		header := nats.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(n + 1)}}
		maps.Copy(header, messages[n].Header)
		return &nats.Msg{Subject: messages[n].Subject, Header: header, Data: messages[n].Data}
	}
	last := len(messages) - 1
	for n := range last {
		if err := c.NATS.PublishMsg(numbered(n)); err != nil {
			return 0, fmt.Errorf("%s: %w", messages[n].Subject, err)
		}
	}
	commit := numbered(last)
	commit.Header.Set("Nats-Batch-Commit", "1")
	return c.sendOnce(ctx, commit)
}

func (c *Conn) sendOnce(ctx context.Context, msg *nats.Msg) (uint64, error) {
	ack, err := c.once.PublishMsg(ctx, msg, jetstream.WithRetryAttempts(0))
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}
