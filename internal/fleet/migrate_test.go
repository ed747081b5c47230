package fleet_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A snapshot is a simulated fleet as the last release of format 1 stored it, with
// what that build told hosts, users and gateways.
type snapshot struct {
	Records     map[string]json.RawMessage
	Assignments map[string]protocol.Assignment
	Shown       map[string]events.Instance
	// Routes holds the open instances of each route.
	Routes map[manifest.Route][]string
}

// Between them the snapshots have an instance in each phase, and a drain in each stage.
func TestFormatOneMeansTheSameOnceMigrated(t *testing.T) {
	file, err := os.Open("testdata/format1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	phases := map[fleet.Phase]bool{}
	for lines := json.NewDecoder(file); lines.More(); {
		var old snapshot
		if err := lines.Decode(&old); err != nil {
			t.Fatal(err)
		}
		s := migrate(t, old)
		for id, i := range s.Instances {
			phases[i.Phase] = true
			want := old.Assignments[id]
			want.Quiet = want.Quiet || want.Want == protocol.WantStop // A drain that has ended is past that stage.
			wantSame(t, "the assignment of "+id, s.Assignment(i), want)
			wantSame(t, "the status of "+id, s.Describe(i), old.Shown[id])
		}
		wantSame(t, "the routes", routesOf(s), old.Routes)
	}
	if len(phases) != 8 {
		t.Errorf("the snapshots have only the phases %v", phases)
	}
}

// migrate returns the state that a second planner reads, once the first has stored the migration.
func migrate(t *testing.T, old snapshot) *fleet.State {
	stored := map[string][]byte{}
	for key, value := range old.Records {
		stored[key] = value
	}
	s, err := fleet.Decode(1, stored)
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range s.TakeChanges() {
		stored[change.Record.Key()] = encode(t, change.Record)
	}
	if s, err = fleet.Decode(fleet.Format, stored); err != nil {
		t.Fatal(err)
	}
	return s
}

func routesOf(s *fleet.State) map[manifest.Route][]string {
	routes, table := map[manifest.Route][]string{}, s.Table()
	for _, key := range slices.Sorted(maps.Keys(table)) {
		for _, port := range table[key].Ports {
			if routes[port.Route] == nil {
				routes[port.Route] = []string{}
			}
			if table[key].Open {
				routes[port.Route] = append(routes[port.Route], key)
			}
		}
	}
	return routes
}

func wantSame[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if got, want := encode(t, got), encode(t, want); !bytes.Equal(got, want) {
		t.Errorf("%s is\n%s\nand was\n%s", what, got, want)
	}
}

func encode[T any](t *testing.T, value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
