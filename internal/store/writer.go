package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
)

const (
	// batchWrites is what JetStream takes in one batch, less the head.
	batchWrites = 999
	// partBytes is the size at which a list is cut into another message.
	partBytes = 384 << 10
	// tombstoneTTL outlasts any reader that saw the record before it was deleted.
	tombstoneTTL = "5m"
)

// ErrFenced says that another planner has written since this one last did.
var ErrFenced = errors.New("another planner has taken over")

// A Writer commits to a fleet's state. After any error it must be thrown away
// together with its state, since the commit may or may not have happened.
type Writer struct {
	// Log is told of events that cannot be sent. It starts as the default logger.
	Log *slog.Logger

	conn     *bus.Conn
	sequence uint64
	outbox   *outbox
}

// Open returns the fleet's state and a writer that goes on from it.
func Open(ctx context.Context, conn *bus.Conn) (*Writer, *fleet.State, error) {
	snap, err := read(ctx, conn)
	if err != nil {
		return nil, nil, err
	}
	state, err := fleet.Decode(snap.values)
	if err != nil {
		return nil, nil, err
	}
	w := &Writer{Log: slog.Default(), conn: conn, sequence: snap.sequence, outbox: newOutbox()}
	if parts := snap.keys(journalPrefix); len(parts) > 0 {
		if err := w.replay(ctx, snap.journal, snap.head.Journal, parts); err != nil {
			return nil, nil, err
		}
	}
	for _, key := range snap.keys(outboxPrefix) {
		left := letter{key: key}
		if err := json.Unmarshal(snap.values[key], &left.events); err != nil {
			return nil, nil, fmt.Errorf("record %s: %w", key, err)
		}
		w.outbox.add(left)
	}
	return w, state, nil
}

// Commit stores changes and events, all of them or none. [Writer.Deliver] then
// publishes the events.
func (w *Writer) Commit(ctx context.Context, changes []fleet.Change, news []events.Event) error {
	writes := w.outbox.takeDelivered()
	for _, change := range changes {
		next := write{Key: change.Record.Key()}
		if !change.Deleted {
			var err error
			if next.Value, err = json.Marshal(change.Record); err != nil {
				return err
			}
		}
		writes = append(writes, next)
	}
	parts, err := cut(news)
	if err != nil {
		return err
	}
	var letters []letter
	for n, part := range parts {
		key := fmt.Sprintf("%s%020d-%06d", outboxPrefix, w.sequence, n)
		writes, letters = append(writes, write{key, part.encoded}), append(letters, letter{key, part.items})
	}
	if len(writes) == 0 {
		return nil
	}
	if len(writes) <= batchWrites {
		err = w.batch(ctx, writes, 0)
	} else {
		err = w.journal(ctx, writes)
	}
	if err == nil {
		w.outbox.add(letters...)
	}
	return err
}

// Check returns [ErrFenced] if another writer has committed.
func (w *Writer) Check(ctx context.Context) error {
	stream, err := w.conn.JetStream.Stream(ctx, bus.StateStream)
	if err == nil && stream.CachedInfo().State.LastSeq != w.sequence {
		return ErrFenced
	}
	return err
}

// journal commits more writes than one batch can hold.
func (w *Writer) journal(ctx context.Context, writes []write) error {
	parts, err := cut(writes)
	if err != nil {
		return err
	}
	var keys []string
	for n, part := range parts {
		committed := 0
		if keys = append(keys, journalKey(n)); len(keys) == len(parts) {
			committed = len(parts)
		}
		if err := w.batch(ctx, []write{{keys[n], part.encoded}}, committed); err != nil {
			return err
		}
	}
	return w.replay(ctx, writes, len(parts), keys)
}

// replay copies a committed journal into place and deletes its parts. It is
// safe to repeat.
func (w *Writer) replay(ctx context.Context, writes []write, committed int, parts []string) error {
	for chunk := range slices.Chunk(writes, batchWrites) {
		if err := w.batch(ctx, chunk, committed); err != nil {
			return err
		}
	}
	var deletes []write
	for _, key := range parts {
		deletes = append(deletes, write{Key: key})
	}
	return w.batch(ctx, deletes, 0)
}

// batch writes one atomic batch, and closes it with a head.
func (w *Writer) batch(ctx context.Context, writes []write, journal int) error {
	closing, err := json.Marshal(head{Format: Format, Journal: journal})
	if err != nil {
		return err
	}
	ctx, cancel := w.conn.WhileConnected(ctx)
	defer cancel()
	id := rand.Text()
	message := func(n int, w write) *nats.Msg {
		msg := &nats.Msg{Subject: bus.StatePrefix + w.Key, Data: w.Value, Header: nats.Header{
			"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(n + 1)},
		}}
		if len(w.Value) == 0 {
			msg.Header.Set(jetstream.MsgTTLHeader, tombstoneTTL)
		}
		return msg
	}
	for n, next := range writes {
		msg := message(n, next)
		if n == 0 {
			msg.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(w.sequence, 10))
		}
		if err := w.conn.NATS.PublishMsg(msg); err != nil {
			return fmt.Errorf("storing %s: %w", next.Key, err)
		}
	}
	last := message(len(writes), write{headKey, closing})
	last.Header.Set("Nats-Batch-Commit", "1")
	ack, err := w.conn.JetStream.PublishMsg(ctx, last, jetstream.WithRetryAttempts(0))
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
		return ErrFenced
	}
	if err != nil {
		return fmt.Errorf("storing the fleet's state: %w", cmp.Or(context.Cause(ctx), err))
	}
	w.sequence = ack.Sequence
	return nil
}

// A part is a run of items, and the same as a JSON list.
type part[T any] struct {
	items   []T
	encoded []byte
}

// cut divides items into lists that each fit a message.
func cut[T any](items []T) ([]part[T], error) {
	var parts []part[T]
	for _, item := range items {
		encoded, err := json.Marshal(item)
		if err != nil {
			return nil, err
		}
		if len(parts) == 0 || len(parts[len(parts)-1].encoded)+len(encoded) > partBytes {
			parts = append(parts, part[T]{encoded: []byte{'['}})
		}
		last := &parts[len(parts)-1]
		last.items, last.encoded = append(last.items, item), append(append(last.encoded, encoded...), ',')
	}
	for _, p := range parts {
		p.encoded[len(p.encoded)-1] = ']'
	}
	return parts, nil
}
