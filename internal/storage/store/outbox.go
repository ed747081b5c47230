package store

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/pkg/events"
)

// publishTimeout bounds the wait for a batch of events to be stored, and outlasts an election.
const publishTimeout = 30 * time.Second

// An outboxEntry is a record of events that are committed, in order.
type outboxEntry struct {
	key    string
	events []events.Event
}

// An outbox passes entries from the goroutine that commits to the one that
// delivers, and their keys back for deletion.
type outbox struct {
	arrived chan struct{}

	mu        sync.Mutex
	waiting   []outboxEntry
	delivered []write
}

func newOutbox() *outbox { return &outbox{arrived: make(chan struct{}, 1)} }

func (o *outbox) add(entries ...outboxEntry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiting = append(o.waiting, entries...)
	select {
	case o.arrived <- struct{}{}:
	default:
	}
}

func (o *outbox) takeWaiting() (entries []outboxEntry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	entries, o.waiting = o.waiting, nil
	return entries
}

func (o *outbox) markDelivered(entries []outboxEntry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, entry := range entries {
		o.delivered = append(o.delivered, write{Key: entry.key})
	}
}

// takeDelivered returns the deletions of the entries that have gone out.
func (o *outbox) takeDelivered() (deletes []write) {
	o.mu.Lock()
	defer o.mu.Unlock()
	deletes, o.delivered = o.delivered, nil
	return deletes
}

// Deliver publishes committed events in order, those that an earlier writer left
// included, until ctx ends or one cannot be published. It runs beside Commit,
// whose next call deletes what has gone out. An event that is sent twice has
// the same id both times. One that can never be sent is logged and left out.
func (w *Writer) Deliver(ctx context.Context) error {
	for {
		entries := w.outbox.takeWaiting()
		var news []events.Event
		for _, entry := range entries {
			news = append(news, entry.events...)
		}
		for part := range slices.Chunk(news, bus.MaxBatch) {
			if err := w.publish(ctx, part); err != nil {
				return err
			}
		}
		w.outbox.markDelivered(entries)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.outbox.arrived:
		}
	}
}

func (w *Writer) publish(ctx context.Context, news []events.Event) (err error) {
	defer w.Monitor.begin(events.Stream)(&err)
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	return w.conn.Deliver(ctx, news, func(e events.Event, err error) {
		w.Log.Error("an event cannot be sent, and is left out", "type", e.Type, "id", e.ID, "error", err)
	})
}
