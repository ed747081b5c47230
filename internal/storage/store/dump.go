package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/disk/format"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
)

// A Dump is the records and the unsent events as of one commit.
type Dump struct {
	Format  int                        `json:"format"`
	Records map[string]json.RawMessage `json:"records"`
}

// Export returns a dump of the fleet's last commit.
func Export(ctx context.Context, conn *bus.Conn) (Dump, error) {
	snap, err := readOrReport(ctx, conn)
	if err != nil {
		return Dump{}, err
	}
	return snap.dump(), nil
}

// State returns the state that the dump holds.
func (d Dump) State() (*fleet.State, error) {
	if err := format.Check(d.Format, Format); err != nil {
		return nil, err
	}
	return fleet.Decode(d.Format, d.values())
}

// Salvage returns as much of the dump's state as fits together.
func (d Dump) Salvage() *fleet.State { return fleet.Salvage(d.Format, d.values()) }

func (d Dump) values() map[string][]byte {
	values := make(map[string][]byte, len(d.Records))
	for key, value := range d.Records {
		values[key] = value
	}
	return values
}

// Unsent returns the events in the dump's outbox, in order.
func (d Dump) Unsent() (unsent []events.Event) {
	for _, key := range slices.Sorted(maps.Keys(d.Records)) {
		var entry []events.Event
		if strings.HasPrefix(key, outboxPrefix) && json.Unmarshal(d.Records[key], &entry) == nil {
			unsent = append(unsent, entry...)
		}
	}
	return unsent
}

// ErrReserved is the answer to every reader from [Reserve] until [Writer.Import].
var ErrReserved = errors.New("a restore has not finished; if it is no longer running, repeat it with --yes")

// Reserve makes the store, which must not exist, and keeps planners out of it. One
// that found a backup's events and no state would release each manifest again.
func Reserve(ctx context.Context, conn *bus.Conn) (*Writer, error) {
	if _, err := conn.JetStream.CreateStream(ctx, bus.StateStreamConfig()); err != nil {
		return nil, fmt.Errorf("stream %s: %w", bus.StateStream, err)
	}
	w := newWriter(conn, 0)
	w.head.Reserved = true
	return w, w.Confirm(ctx)
}

// Import fills an empty store with a dump and a decision about its state. That is
// one commit, so that no planner ever sees the first without the second.
func (w *Writer) Import(ctx context.Context, dump Dump, changes []fleet.Change, news []events.Event) error {
	records := map[string]json.RawMessage{}
	maps.Copy(records, dump.Records)
	for _, change := range changes {
		delete(records, change.Record.Key())
	}
	var writes []write
	for _, key := range slices.Sorted(maps.Keys(records)) {
		// The outbox is written anew, since its keys hold the old stream's sequences.
		if strings.HasPrefix(key, outboxPrefix) {
			continue
		}
		// A head that carries a value compacts it, which must not change its checksum.
		value, err := json.Marshal(records[key])
		if err != nil {
			return fmt.Errorf("record %s: %w", key, err)
		}
		writes = append(writes, write{key, value})
	}
	return w.commit(ctx, writes, changes, append(dump.Unsent(), news...))
}
