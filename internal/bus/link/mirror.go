package link

import (
	"maps"
	"slices"
)

// Changes are what a page changed in a mirror. A value may be put again
// unchanged.
type Changes[T any] struct {
	Put    map[string]T
	Delete []string
	// Complete is true if the mirror now holds all that the feed held.
	Complete bool
}

// A Mirror follows a remote [Feed]. It keeps the keys and leaves the values to
// its owner. The zero value is ready, and is not safe for concurrent use.
type Mirror[T any] struct {
	cursor Cursor
	keys   map[string]bool
	// unshown holds those of keys that a full copy in progress has yet to show.
	unshown map[string]bool
}

// Cursor returns how far the mirror has come.
func (m *Mirror[T]) Cursor() Cursor { return m.cursor }

// Has reports whether the feed holds key, as far as the mirror knows.
func (m *Mirror[T]) Has(key string) bool { return m.keys[key] }

// Assume adds a key that the owner remembers from an earlier life, so that the
// first full copy reports it deleted if the feed no longer holds it.
func (m *Mirror[T]) Assume(key string) {
	if m.keys == nil {
		m.keys = map[string]bool{}
	}
	m.keys[key] = true
}

// Apply takes in a page. One that is late, or does not join on, changes nothing.
func (m *Mirror[T]) Apply(page Page[T]) Changes[T] {
	sameEpoch := page.To.Epoch == m.cursor.Epoch
	late := sameEpoch && page.To.Generation < m.cursor.Generation
	joins := page.Reset || sameEpoch && page.From <= m.cursor.Generation
	if late || !joins {
		return Changes[T]{}
	}
	m.cursor = page.To
	if page.Reset {
		m.unshown = maps.Clone(m.keys)
	}
	for key := range page.Put {
		m.Assume(key)
		delete(m.unshown, key)
	}
	gone := slices.Clone(page.Delete)
	for _, key := range gone {
		delete(m.unshown, key)
	}
	if !page.More {
		gone, m.unshown = slices.AppendSeq(gone, maps.Keys(m.unshown)), nil
	}
	for _, key := range gone {
		delete(m.keys, key)
	}
	slices.Sort(gone)
	return Changes[T]{Put: page.Put, Delete: gone, Complete: !page.More}
}
