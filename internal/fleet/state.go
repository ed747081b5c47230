// Package fleet is the planner's state: many small records, the indexes over
// them, and an account of which have changed. It decides nothing.
package fleet

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"
)

// State is everything that a fleet has stored. Whoever changes a record says
// so with [State.Put].
type State struct {
	Meta      *Meta
	Hosts     map[string]*Host
	Gateways  map[string]*Gateway
	Apps      map[string]*App
	Instances map[string]*Instance

	changes map[string]Change
	edits   int
}

// New returns the state of a fleet that has stored nothing.
func New() *State {
	return &State{
		Meta:      &Meta{},
		Hosts:     map[string]*Host{},
		Gateways:  map[string]*Gateway{},
		Apps:      map[string]*App{},
		Instances: map[string]*Instance{},
		changes:   map[string]Change{},
	}
}

// A Record is one stored value.
type Record interface {
	// Key is the record's kind and its names, joined by dots.
	Key() string
	// attach adds the record to its indexes, unless it is there already.
	attach(*State)
}

// A Removable is a record that can be deleted.
type Removable interface {
	Record
	detach(*State)
}

// A Change is a record that was put or deleted.
type Change struct {
	Record  Record
	Deleted bool
}

// Put adds a record, or notes that it has changed.
func (s *State) Put(r Record) {
	r.attach(s)
	s.note(Change{Record: r})
}

// Delete removes a record.
func (s *State) Delete(r Removable) {
	r.detach(s)
	s.note(Change{Record: r, Deleted: true})
}

func (s *State) note(c Change) {
	s.changes[c.Record.Key()] = c
	s.edits++
}

// Edits counts the calls of Put and Delete, so that a caller can tell whether
// anything has moved.
func (s *State) Edits() int { return s.edits }

// TakeChanges returns what has changed since the last call, in key order.
func (s *State) TakeChanges() []Change {
	changes := slices.Collect(Sorted(s.changes))
	s.changes = map[string]Change{}
	return changes
}

// Release returns the release with this id, or nil.
func (s *State) Release(id string) *Release {
	for _, app := range s.Apps {
		if release, ok := app.Releases[id]; ok && release.Rehearses == "" {
			return release
		}
	}
	return nil
}

// History returns the releases that are kept, oldest first.
func (a *App) History() []*Release {
	return slices.SortedFunc(maps.Values(a.Releases), func(x, y *Release) int { return cmp.Compare(x.Serial, y.Serial) })
}

// Instances returns the app's instances, by resource and then by age.
func (a *App) Instances() []*Instance {
	var all []*Instance
	for r := range Sorted(a.Resources) {
		all = append(all, r.Instances...)
	}
	return all
}

// Sorted yields the values that m holds when the loop begins, in key order.
func Sorted[V any](m map[string]V) iter.Seq[V] {
	return func(yield func(V) bool) {
		keys := make([]string, 0, 16) // Most maps fit, and then this stays on the stack.
		for key := range m {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		for _, key := range keys {
			if value, ok := m[key]; ok && !yield(value) {
				return
			}
		}
	}
}

// NextSerial returns a number that the fleet has never used. It keeps up with the
// clock so that this stays true of a fleet whose state was restored or lost.
func (s *State) NextSerial(now time.Time) int64 {
	s.Meta.Serial = max(s.Meta.Serial+1, now.UnixMilli())
	s.Put(s.Meta)
	return s.Meta.Serial
}
