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
	// keys holds false for a key that a full copy in progress has yet to show.
	keys map[string]bool
}

// Cursor returns how far the mirror has come.
func (m *Mirror[T]) Cursor() Cursor { return m.cursor }

// Has reports whether the feed holds key, as far as the mirror knows.
func (m *Mirror[T]) Has(key string) bool {
	_, ok := m.keys[key]
	return ok
}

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
		for key := range m.keys {
			m.keys[key] = false
		}
	}
	for key := range page.Put {
		m.Assume(key)
	}
	gone := slices.Clone(page.Delete)
	for _, key := range gone {
		delete(m.keys, key)
	}
	if !page.More {
		maps.DeleteFunc(m.keys, func(key string, shown bool) bool {
			if !shown {
				gone = append(gone, key)
			}
			return !shown
		})
	}
	slices.Sort(gone)
	return Changes[T]{Put: page.Put, Delete: gone, Complete: !page.More}
}
