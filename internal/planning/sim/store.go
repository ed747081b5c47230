package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
)

// rereadEvery is how many steps the twin takes between readings of the records.
const rereadEvery = 23

// A store holds the planner's state. An audited one keeps the records as JSON, and
// takes each step twice: on the live state, and on a twin that is often decoded
// afresh. The two must agree. That is most of what a run costs.
type store struct {
	audited    bool
	records    map[string][]byte
	live, twin *fleet.State
	steps      int
}

func newStore(audited bool) *store {
	return &store{audited: audited, records: map[string][]byte{}, live: fleet.New()}
}

func (s *store) decode() *fleet.State {
	state, err := fleet.Decode(fleet.Format, s.records)
	if err != nil {
		violate("the records cannot be read: %v", err)
	}
	return state
}

func (s *store) dump() map[string][]byte {
	records := map[string][]byte{}
	for _, record := range s.live.Records() {
		records[record.Key()] = encode(record)
	}
	return records
}

func (s *store) reload() {
	if s.audited {
		s.live, s.twin = s.decode(), s.decode()
	}
}

func (s *store) step(now time.Time, inputs []planning.Input) planning.Decision {
	if s.steps++; !s.audited {
		return planning.Step(s.live, now, inputs...)
	}
	if s.steps%rereadEvery == 0 {
		s.twin = s.decode()
		for name, app := range s.live.Apps {
			s.twin.Apps[name].Due = app.Due
		}
	}
	decision, second := planning.Step(s.live, now, inputs...), planning.Step(s.twin, now, inputs...)
	if len(decision.Changes) != len(second.Changes) || !decision.Next.Equal(second.Next) ||
		!reflect.DeepEqual(decision.Events, second.Events) || fmt.Sprint(decision.Refusals) != fmt.Sprint(second.Refusals) {
		violate("the same inputs gave two decisions:\n%s\n%s", describe(decision), describe(second))
	}
	for _, change := range decision.Changes {
		if key := change.Record.Key(); change.Deleted {
			delete(s.records, key)
		} else {
			s.records[key] = encode(change.Record)
		}
	}
	for _, change := range second.Changes {
		if !change.Deleted {
			s.compare(change.Record, "the same inputs gave two decisions")
		}
	}
	s.audit()
	return decision
}

// audit checks that the records are the live state, no more and no less.
func (s *store) audit() {
	const problem = "a change was not stored"
	if !s.audited {
		return
	}
	live := s.live.Records()
	if len(live) != len(s.records) {
		violate("%s: %d records are live and %d are stored", problem, len(live), len(s.records))
	}
	for _, record := range live {
		switch record.(type) {
		case *fleet.Spec, *fleet.Revision:
			// These are large and named by their content, and the twin vouches for them.
		default:
			s.compare(record, problem)
		}
	}
}

func (s *store) compare(record fleet.Record, problem string) {
	if got, stored := encode(record), s.records[record.Key()]; !bytes.Equal(got, stored) {
		violate("%s:\n  live: %s\nstored: %s", problem, got, stored)
	}
}

func encode(record fleet.Record) []byte {
	data, err := json.Marshal(record)
	if err != nil {
		violate("%s cannot be stored: %v", record.Key(), err)
	}
	return data
}

func describe(decision planning.Decision) string {
	parts := []string{fmt.Sprint("next ", decision.Next, ", refusals ", decision.Refusals)}
	for _, change := range decision.Changes {
		parts = append(parts, change.Record.Key())
	}
	for _, e := range decision.Events {
		parts = append(parts, string(e.Data))
	}
	return strings.Join(parts, ", ")
}
