// Package store keeps a fleet's state in one JetStream stream, with each record
// on its own subject.
//
// A commit is an atomic batch that holds the changed records, an outbox of their
// events and a head. It names the sequence that it expects the stream to have,
// so of two writers only one can go on. Since a batch costs NATS several syncs of
// its disk, small commits are only a head, which carries their writes until there
// are enough for a batch. A commit too large for one batch is first written aside
// as a journal, which one head makes real, and then copied into place. A reader
// lays the head's writes and the journal over the records.
package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/disk/format"
	"github.com/drover-fleet/drover/internal/fleet"
)

// Format is the version of the records that this build writes.
const Format = fleet.Format

// The keys that are the store's own.
const (
	headKey       = "head"
	outboxPrefix  = "outbox."
	journalPrefix = "journal."
)

const (
	// readerLinger is how long the server keeps the consumer of a reader that died.
	readerLinger = 30 * time.Second
	// readerPatience is how long a reader of a cluster waits for the next record.
	readerPatience = 3 * time.Second
)

// errInterrupted says that records went astray, as when a server of a cluster fails.
var errInterrupted = errors.New("a record was lost on the way")

// A head is the last message of every batch.
type head struct {
	Format int `json:"format"`
	// Journal is the number of journal parts that are committed and not yet
	// known to be in place.
	Journal int `json:"journal,omitempty"`
	// Carried holds the writes that are committed and in no batch yet.
	Carried []write `json:"carried,omitempty"`
	// Reserved is true until a dump has been imported.
	Reserved bool `json:"reserved,omitempty"`
	// Batch lets a writer that got no answer find out whether the batch was stored.
	Batch string `json:"batch,omitempty"`
}

// A write sets a key, or deletes it if there is no value.
type write struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value,omitempty"`
}

// A snapshot is the stream as it stood after one batch.
type snapshot struct {
	values   map[string][]byte
	sequence uint64
	head     head
	// journal holds the writes of the committed journal, which values includes.
	journal []write
	pieces  pieceCounts
}

// Load returns the fleet's state as of its last commit.
func Load(ctx context.Context, conn *bus.Conn) (*fleet.State, error) {
	snap, err := read(ctx, conn)
	if err != nil {
		return nil, err
	}
	return fleet.Decode(snap.head.Format, snap.values)
}

func read(ctx context.Context, conn *bus.Conn) (*snapshot, error) {
	snap := &snapshot{}
	err := snap.fill(ctx, conn)
	for errors.Is(err, errInterrupted) {
		err = snap.fill(ctx, conn)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the fleet's state: %w", err)
	}
	if err := format.Check(snap.head.Format, Format); err != nil {
		return nil, fmt.Errorf("the fleet's state was %w", err)
	}
	if snap.head.Reserved {
		return nil, ErrReserved
	}
	for n := range snap.head.Journal {
		var part []write
		if err := json.Unmarshal(snap.values[journalKey(n)], &part); err != nil {
			return nil, fmt.Errorf("record %s: %w", journalKey(n), err)
		}
		snap.journal = append(snap.journal, part...)
	}
	for _, w := range slices.Concat(snap.head.Carried, snap.journal) {
		snap.set(w.Key, w.Value)
	}
	return snap, snap.join()
}

// fill reads the stream until its end falls on a head. It does not use the
// library's ordered consumer, which ignores its context during an outage.
func (s *snapshot) fill(ctx context.Context, conn *bus.Conn) error {
	// A connection to a cluster moves to another server, and the reading goes on there.
	if !bus.Clustered(conn.NATS) {
		var cancel context.CancelFunc
		ctx, cancel = conn.WhileConnected(ctx)
		defer cancel()
	}
	s.values = map[string][]byte{}
	stream, err := conn.JetStream.Stream(ctx, bus.StateStream)
	if err != nil {
		return err
	}
	if state := stream.CachedInfo().State; state.Msgs == 0 {
		s.sequence = state.LastSeq
		return nil
	}
	consumer, err := conn.JetStream.CreateConsumer(ctx, bus.StateStream, jetstream.ConsumerConfig{
		AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: readerLinger, MemoryStorage: true, Replicas: 1,
	})
	if err != nil {
		return err
	}
	defer func() {
		// A stream has room for 1,000 consumers, which a busy fleet's readers would fill.
		ctx, cancel := context.WithTimeout(ctx, readerPatience)
		defer cancel()
		_ = stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) // It expires anyway.
	}()
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for delivery := uint64(1); ; delivery++ {
		msg, err := next(ctx, conn, messages)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		if meta.Sequence.Consumer != delivery {
			return errInterrupted
		}
		key := strings.TrimPrefix(msg.Subject(), bus.StatePrefix)
		s.set(key, msg.Data())
		if key != headKey {
			continue
		}
		// A batch that is landing may have replaced records before they were read,
		// and ends in a head of its own. Only the stream can rule that out: a
		// consumer's count of pending messages lags behind it.
		end, err := lastSequence(ctx, conn)
		if err != nil {
			return err
		}
		if end == meta.Sequence.Stream {
			s.sequence = meta.Sequence.Stream
			return json.Unmarshal(msg.Data(), &s.head)
		}
	}
}

// next returns a record that is due, since the stream has not been read to its end.
func next(ctx context.Context, conn *bus.Conn, messages jetstream.MessagesContext) (jetstream.Msg, error) {
	if !bus.Clustered(conn.NATS) {
		return messages.Next(jetstream.NextContext(ctx))
	}
	ctx, cancel := context.WithTimeout(ctx, readerPatience)
	defer cancel()
	msg, err := messages.Next(jetstream.NextContext(ctx))
	if err != nil {
		return nil, errInterrupted
	}
	return msg, nil
}

func lastSequence(ctx context.Context, conn *bus.Conn) (uint64, error) {
	stream, err := conn.JetStream.Stream(ctx, bus.StateStream)
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}

func (s *snapshot) set(key string, value []byte) {
	if len(value) == 0 {
		delete(s.values, key)
	} else {
		s.values[key] = value
	}
}

// keys returns the keys with a prefix, in order.
func (s *snapshot) keys(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.values)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

func journalKey(n int) string { return journalPrefix + strconv.Itoa(n) }
