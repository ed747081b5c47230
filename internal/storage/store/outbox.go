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

// A letter is an outbox record: events that are committed, in order.
type letter struct {
	key    string
	events []events.Event
}

// An outbox passes letters from the goroutine that commits to the one that
// delivers, and their keys back for deletion.
type outbox struct {
	arrived chan struct{}

	mu        sync.Mutex
	waiting   []letter
	delivered []write
}

func newOutbox() *outbox { return &outbox{arrived: make(chan struct{}, 1)} }

func (o *outbox) add(letters ...letter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiting = append(o.waiting, letters...)
	select {
	case o.arrived <- struct{}{}:
	default:
	}
}

func (o *outbox) takeWaiting() (letters []letter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	letters, o.waiting = o.waiting, nil
	return letters
}

func (o *outbox) markDelivered(letters []letter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, l := range letters {
		o.delivered = append(o.delivered, write{Key: l.key})
	}
}

// takeDelivered returns the deletions of the letters that have gone out.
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
		letters := w.outbox.takeWaiting()
		var news []events.Event
		for _, l := range letters {
			news = append(news, l.events...)
		}
		for part := range slices.Chunk(news, bus.MaxBatch) {
			if err := w.publish(ctx, part); err != nil {
				return err
			}
		}
		w.outbox.markDelivered(letters)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.outbox.arrived:
		}
	}
}

func (w *Writer) publish(ctx context.Context, news []events.Event) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	return w.conn.Deliver(ctx, news, func(e events.Event, err error) {
		w.Log.Error("an event cannot be sent, and is left out", "type", e.Type, "id", e.ID, "error", err)
	})
}
