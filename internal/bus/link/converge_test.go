package link

import (
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Keys count towards a page's size, so long ones bring paging without the cost
// of encoding long values.
var keys = func() (keys []string) {
	for _, letter := range "abcdef" {
		keys = append(keys, string(letter), strings.Repeat(string(letter), pageBytes*2/3))
	}
	return keys
}()

// A network joins a feed to a mirror. It keeps every message ever sent, so any
// of them can arrive late, twice or never.
type network struct {
	feed   *Feed[int]
	truth  map[string]int
	mirror Mirror[int]
	copied map[string]int

	cursors []Cursor
	pages   []Page[int]
}

func (n *network) ask(seen Cursor) Page[int] {
	page := n.feed.Since(seen)
	n.cursors, n.pages = append(n.cursors, seen), append(n.pages, page)
	return page
}

func (n *network) deliver(page Page[int]) (complete bool) {
	changes := n.mirror.Apply(page)
	maps.Copy(n.copied, changes.Put)
	for _, key := range changes.Delete {
		delete(n.copied, key)
	}
	return changes.Complete
}

func (n *network) converge(t *rapid.T) {
	for range len(keys) + 1 {
		if !n.deliver(n.ask(n.mirror.Cursor())) {
			continue
		}
		for i, key := range keys {
			want, there := n.truth[key]
			if got, copied := n.copied[key]; got != want || copied != there || n.mirror.Has(key) != there {
				t.Fatalf("key %d: the mirror has %d (%t), the feed %d (%t)", i, got, copied, want, there)
			}
		}
		return
	}
	t.Fatal("the mirror was not complete after a page for each key")
}

func pick[T any](t *rapid.T, from []T) T {
	if len(from) == 0 {
		t.Skip("nothing to pick")
	}
	return from[rapid.IntRange(0, len(from)-1).Draw(t, "index")]
}

func TestMirrorConvergesOnFeed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := &network{feed: NewFeed[int](), truth: map[string]int{}, copied: map[string]int{}}
		put := func(key string, value int) {
			n.truth[key] = value
			n.feed.Put(key, value)
		}
		for _, key := range keys[:rapid.IntRange(0, len(keys)).Draw(t, "keys")] {
			put(key, 0)
		}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) { put(pick(t, keys), rapid.IntRange(1, 9).Draw(t, "value")) },
			"delete": func(t *rapid.T) {
				key := pick(t, keys)
				delete(n.truth, key)
				n.feed.Delete(key)
			},
			"exchange":     func(*rapid.T) { n.deliver(n.ask(n.mirror.Cursor())) },
			"converge":     n.converge,
			"lost page":    func(*rapid.T) { n.ask(n.mirror.Cursor()) },
			"late page":    func(t *rapid.T) { n.deliver(pick(t, n.pages)) },
			"late request": func(t *rapid.T) { n.ask(pick(t, n.cursors)) },
			"feed restarts": func(t *rapid.T) {
				delete(n.truth, pick(t, keys))
				n.feed = NewFeed[int]()
				for key, value := range n.truth {
					n.feed.Put(key, value)
				}
			},
			"mirror restarts empty": func(*rapid.T) { n.mirror, n.copied = Mirror[int]{}, map[string]int{} },
			"mirror restarts from disk": func(*rapid.T) {
				n.mirror = Mirror[int]{}
				for key := range n.copied {
					n.mirror.Assume(key)
				}
			},
		})
		n.converge(t)
	})
}

func TestLargeFeedComesInPages(t *testing.T) {
	feed := NewFeed[int]()
	for i, key := range keys {
		feed.Put(key, i)
	}
	if page := feed.Since(Cursor{}); !page.More || len(page.Put) == 0 || len(page.Put) == len(keys) {
		t.Errorf("the first page holds %d of %d keys, and More is %t", len(page.Put), len(keys), page.More)
	}
}
