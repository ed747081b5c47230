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
//
// NATS drops a message that its disk has damaged, often with all that follow, and
// tells no client. So each head holds a digest of all records, and a reader also
// compares the state with the planner's last event. See [DamageError].
package store

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/fleet"
)

// Format is the version of the records that this build writes.
const Format = fleet.Format

// The keys that are the store's own.
const (
	headKey = "head"
	// formatKey repeats the head's format, for a reader of records whose head is lost.
	formatKey     = "format"
	outboxPrefix  = "outbox."
	journalPrefix = "journal."
)

func journalKey(n int) string { return journalPrefix + strconv.Itoa(n) }

// A head is the last message of every batch. It describes the last commit.
type head struct {
	Format int `json:"format"`
	// Digest is the sum of the [checksums]. Format 1 has none.
	Digest uint64 `json:"digest,omitempty"`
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

// checksums holds a hash of each stored value, but for the head and the journal.
// Their sum does not depend on order, so a commit hashes only what it writes.
type checksums map[string]uint64

// update notes a write, and returns what it adds to the sum.
func (c checksums) update(w write) uint64 {
	before := c[w.Key]
	if delete(c, w.Key); len(w.Value) > 0 {
		hash := xxhash.NewWithSeed(xxhash.Sum64String(w.Key))
		_, _ = hash.Write(w.Value) // A hash never fails.
		c[w.Key] = hash.Sum64()
	}
	return c[w.Key] - before
}

// Load returns the fleet's state as of its last commit. If that is damaged, it
// also tells the active planner, which may not have read it since.
func Load(ctx context.Context, conn *bus.Conn) (*fleet.State, error) {
	snap, err := readOrReport(ctx, conn)
	if err != nil {
		return nil, err
	}
	return snap.state, nil
}

func readOrReport(ctx context.Context, conn *bus.Conn) (*snapshot, error) {
	snap, err := read(ctx, conn)
	if _, damaged := errors.AsType[*DamageError](err); damaged {
		_ = conn.NATS.Publish(subjectDamaged, nil) // The next reader says it again.
	}
	return snap, err
}
