package store

import (
	"cmp"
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
	snap, err := read(ctx, conn)
	if err != nil {
		return Dump{}, err
	}
	dump := Dump{Format: cmp.Or(snap.head.Format, Format), Records: map[string]json.RawMessage{}}
	for key, value := range snap.values {
		if key != headKey && !strings.HasPrefix(key, journalPrefix) {
			dump.Records[key] = value
		}
	}
	return dump, nil
}

// State returns the state that the dump holds.
func (d Dump) State() (*fleet.State, error) {
	if err := format.Check(d.Format, Format); err != nil {
		return nil, err
	}
	values := map[string][]byte{}
	for key, value := range d.Records {
		values[key] = value
	}
	return fleet.Decode(d.Format, values)
}

// ErrReserved is the answer to every reader from [Reserve] until [Writer.Import].
var ErrReserved = errors.New("a restore has not finished; if it is no longer running, repeat it with --yes")

// Reserve makes the store, which must not exist, and keeps planners out of it. One
// that found a backup's events and no state would release each manifest again.
func Reserve(ctx context.Context, conn *bus.Conn) (*Writer, error) {
	if _, err := conn.JetStream.CreateStream(ctx, bus.StateStreamConfig()); err != nil {
		return nil, fmt.Errorf("stream %s: %w", bus.StateStream, err)
	}
	w := &Writer{conn: conn, outbox: newOutbox(), pieces: pieceCounts{}, reserved: true, format: Format}
	return w, w.Confirm(ctx)
}

// Import fills a reserved store with a dump and a decision about it. That is one
// commit, so that no planner ever sees the first without the second.
func (w *Writer) Import(ctx context.Context, dump Dump, changes []fleet.Change, news []events.Event) error {
	records := map[string]json.RawMessage{}
	maps.Copy(records, dump.Records)
	for _, change := range changes {
		delete(records, change.Record.Key())
	}
	var writes []write
	var unsent []events.Event
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if !strings.HasPrefix(key, outboxPrefix) {
			writes = append(writes, write{key, records[key]})
			continue
		}
		// Letters are named by the stream's sequence, which begins again.
		var letter []events.Event
		if err := json.Unmarshal(records[key], &letter); err != nil {
			return err
		}
		unsent = append(unsent, letter...)
	}
	return w.commit(ctx, writes, changes, append(unsent, news...))
}
