package objects

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
)

// Read returns an object's present content, and the Object as [Bucket.Stat] does.
func (b *Bucket) Read(ctx context.Context, name string) (Object, []byte, error) {
	for {
		o, err := b.Stat(ctx, name)
		if err != nil {
			return o, nil, err
		}
		var content bytes.Buffer
		if err := b.Copy(ctx, &content, o); !errors.Is(err, ErrChanged) {
			return o, content.Bytes(), err
		}
	}
}

// Copy writes o's content to w. It outlasts a short outage, and fails with
// [ErrChanged] if the content is replaced or deleted meanwhile.
func (b *Bucket) Copy(ctx context.Context, w io.Writer, o Object) error {
	var after uint64
	for range o.Chunks {
		chunk, err := b.NextChunk(ctx, o, after)
		if err != nil {
			return err
		}
		if _, err := w.Write(chunk.Data); err != nil {
			return err
		}
		after = chunk.Sequence
	}
	return nil
}

// NextChunk returns the first chunk of o whose sequence is above after.
func (b *Bucket) NextChunk(ctx context.Context, o Object, after uint64) (*jetstream.RawStreamMsg, error) {
	deadline := time.Now().Add(b.patience)
	for {
		// A request that an outage swallowed must leave time for another.
		attempt, cancel := context.WithTimeout(ctx, b.patience/2)
		chunk, err := bus.Retry(attempt, b.js.Conn(), func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return b.stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(b.chunkSubject(o.NUID)))
		})
		cancel()
		if err == nil || errors.Is(err, nats.ErrConnectionClosed) {
			return chunk, err
		}
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			// If the record still names this run, the replica that answered may
			// only be behind.
			switch now, statErr := b.Stat(ctx, o.Name); {
			case errors.Is(statErr, ErrNotFound), statErr == nil && now.NUID != o.NUID:
				return nil, ErrChanged
			case statErr == nil:
				err = ErrDamaged
			}
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("no data for %s: %w", b.patience, err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}
