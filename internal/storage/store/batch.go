package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
)

// batch writes one atomic batch, and closes it with a head. Its expected sequence
// makes it safe to send again while a cluster changes its leader.
func (w *Writer) batch(ctx context.Context, writes []write) (err error) {
	defer w.Monitor.begin(bus.StateStream)(&err)
	w.head.Batch = rand.Text()
	closing, err := json.Marshal(w.head)
	if err != nil {
		return err
	}
	writes = append(slices.Clip(writes), write{headKey, closing})
	ctx, cancel := w.conn.WhileConnected(ctx)
	defer cancel()
	attempts := 0
	sequence, err := bus.Retry(ctx, w.conn.NATS, func(ctx context.Context) (uint64, error) {
		attempts++
		sequence, err := w.send(ctx, writes)
		if errors.Is(err, ErrFenced) && attempts > 1 {
			return w.find(ctx, w.head.Batch)
		}
		return sequence, err
	})
	switch {
	case errors.Is(err, ErrFenced):
		return w.whyRefused(ctx)
	case err != nil:
		return fmt.Errorf("storing the fleet's state: %w", cmp.Or(context.Cause(ctx), err))
	}
	w.sequence = sequence
	return nil
}

// send makes one attempt at a batch, and returns the sequence of its last message.
func (w *Writer) send(ctx context.Context, writes []write) (uint64, error) {
	messages := make([]*nats.Msg, len(writes))
	for n, write := range writes {
		messages[n] = &nats.Msg{Subject: bus.StatePrefix + write.Key, Data: write.Value, Header: nats.Header{}}
		if len(write.Value) == 0 {
			messages[n].Header.Set(jetstream.MsgTTLHeader, tombstoneTTL)
		}
	}
	messages[0].Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(w.sequence, 10))
	sequence, err := w.conn.SendBatch(ctx, messages)
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
		return 0, ErrFenced
	}
	return sequence, err
}

// find returns the sequence of a batch whose repeat was refused, if what stood in
// its way was an earlier attempt and not another writer.
func (w *Writer) find(ctx context.Context, id string) (uint64, error) {
	stream, err := w.conn.JetStream.Stream(ctx, bus.StateStream)
	if err != nil {
		return 0, err
	}
	msg, err := stream.GetLastMsgForSubject(ctx, bus.StatePrefix+headKey)
	if err != nil {
		return 0, err
	}
	var last head
	switch {
	case msg.Sequence == w.sequence:
		return 0, bus.ErrUnsettled // The batch that stood in the way is still being replicated.
	case json.Unmarshal(msg.Data, &last) != nil || last.Batch != id:
		return 0, ErrFenced
	}
	return msg.Sequence, nil
}
