package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/pkg/events"
)

// publishTimeout bounds the wait for one event to be stored, and outlasts an election.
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

func (o *outbox) markDelivered(l letter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.delivered = append(o.delivered, write{Key: l.key})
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
// the same id both times. One that can never be sent is logged and left out,
// since it would hold up all the others for good.
func (w *Writer) Deliver(ctx context.Context) error {
	for {
		for _, l := range w.outbox.takeWaiting() {
			for _, e := range l.events {
				if err := w.publish(ctx, e); err != nil {
					return err
				}
			}
			w.outbox.markDelivered(l)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.outbox.arrived:
		}
	}
}

func (w *Writer) publish(ctx context.Context, e events.Event) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	_, err := e.Message()
	if err == nil {
		if err = w.conn.Publish(ctx, e); !errors.Is(err, nats.ErrMaxPayload) {
			return err
		}
	}
	w.Log.Error("an event cannot be sent, and is left out", "type", e.Type, "id", e.ID, "error", err)
	return nil
}
