package store

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/format"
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
	dump := Dump{Format: Format, Records: map[string]json.RawMessage{}}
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
	return fleet.Decode(values)
}

// Import fills an empty store with a dump and a decision about it. That is one
// commit, so that no planner ever sees the first without the second.
func Import(ctx context.Context, conn *bus.Conn, dump Dump, changes []fleet.Change, news []events.Event) error {
	w, _, err := Open(ctx, conn)
	if err != nil {
		return err
	}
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
