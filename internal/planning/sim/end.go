package sim

import "github.com/drover-fleet/drover/internal/bus/link"

// An end is one side of a link, made of the feed and the mirror that services use.
type end[Out, In any] struct {
	feed   *link.Feed[parcel[Out]]
	mirror link.Mirror[parcel[In]]
	// acked is how far the other side has read the feed.
	acked link.Cursor
	// news is true while the feed has a change that has not been sent.
	news bool
}

// A parcel hides a value from JSON, which a feed uses only to size its pages.
type parcel[T any] struct{ value *T }

// A half is what one side says in an exchange.
type half[T any] struct {
	page link.Page[parcel[T]]
	seen link.Cursor
}

func newEnd[Out, In any]() *end[Out, In] { return &end[Out, In]{feed: link.NewFeed[parcel[Out]]()} }

func (e *end[Out, In]) put(key string, value Out) bool {
	changed := e.feed.Put(key, parcel[Out]{&value})
	e.news = e.news || changed
	return changed
}

func (e *end[Out, In]) delete(key string) { e.news = e.feed.Delete(key) || e.news }

// say returns this side's half, for one that has read as far as seen.
func (e *end[Out, In]) say(seen link.Cursor) half[Out] {
	e.news = false
	return half[Out]{page: e.feed.Since(seen), seen: e.mirror.Cursor()}
}

// take returns what the other side's half has changed.
func (e *end[Out, In]) take(h half[In]) (put map[string]In, deleted []string) {
	changes := e.mirror.Apply(h.page)
	if len(changes.Put) > 0 {
		put = make(map[string]In, len(changes.Put))
	}
	for key, p := range changes.Put {
		put[key] = *p.value
	}
	return put, changes.Delete
}

// conclude is take for the side that began the exchange, which asks again at once
// if either page did not join on.
func (e *end[Out, In]) conclude(request half[Out], reply half[In]) (put map[string]In, deleted []string) {
	put, deleted = e.take(reply)
	e.acked, e.news = reply.seen, e.news || reply.seen != request.page.To || e.mirror.Cursor() != reply.page.To
	return put, deleted
}
