package ledger

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/pkg/events"
)

const (
	publishTimeout = 5 * time.Second
	firstRetry     = 20 * time.Millisecond
	lastRetry      = time.Second
	// lastAttempt is how long Run may outlive its context.
	lastAttempt = time.Second
)

// A Publisher stores an event in the fleet, and is safe to ask twice.
type Publisher interface {
	Publish(context.Context, events.Event) error
}

// Run publishes unsent events, in order for each key, and waits out any outage.
// When ctx ends it makes a brief last attempt; what is left goes out next time.
func (l *Ledger[T]) Run(ctx context.Context, client Publisher, log *slog.Logger) error {
	for _, err := range l.setAside {
		log.Error("set a corrupt file aside", "error", err)
	}
	sending, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	s := &sender[T]{ledger: l, client: client, log: log, stop: ctx.Done()}

	var senders sync.WaitGroup
	sendDue := func() {
		for _, key := range l.takeDue() {
			senders.Go(func() { s.drain(sending, key) })
		}
	}
	for ctx.Err() == nil {
		sendDue()
		select {
		case <-l.wake:
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(lastAttempt, giveUp).Stop()
	// A key that is saved just as its sender leaves is due only after this wait.
	senders.Wait()
	sendDue()
	senders.Wait()
	return nil
}

func (l *Ledger[T]) takeDue() (keys []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	keys, l.due = l.due, nil
	return keys
}

// A sender publishes a ledger's events, from one goroutine for each queued key.
type sender[T any] struct {
	ledger *Ledger[T]
	client Publisher
	log    *slog.Logger
	stop   <-chan struct{}
	warned atomic.Bool // An outage is logged once, not once for each key.
}

// drain makes attempts at key's events until one succeeds, or one that began
// after the stop fails.
func (s *sender[T]) drain(ctx context.Context, key string) {
	defer s.release(key)
	for retry, last := firstRetry, false; ; retry = min(2*retry, lastRetry) {
		err := s.flush(ctx, key)
		if err == nil || last {
			return
		}
		if retry == lastRetry && !s.warned.Swap(true) {
			s.log.Warn("events are waiting to be sent; still trying", "error", err)
		}
		select {
		case <-s.stop:
			last = true
		case <-time.After(retry):
		}
	}
}

// release leaves key without a sender. It is queued again if it has events.
func (s *sender[T]) release(key string) {
	e := s.ledger.lock(key)
	defer s.ledger.unlock(e)
	e.queued = false
}

// flush sends key's events, those that are saved meanwhile included.
func (s *sender[T]) flush(ctx context.Context, key string) error {
	for {
		e := s.ledger.lock(key)
		batch := e.Unsent
		s.ledger.unlock(e)
		if len(batch) == 0 {
			s.warned.Store(false)
			return nil
		}
		sent, err := s.publish(ctx, batch)
		s.strike(key, sent)
		if err != nil {
			return err
		}
	}
}

// publish returns the events that need no further attempt.
func (s *sender[T]) publish(ctx context.Context, batch []events.Event) ([]events.Event, error) {
	for i, event := range batch {
		attempt, cancel := context.WithTimeout(ctx, publishTimeout)
		err := s.client.Publish(attempt, event)
		cancel()
		if _, refused := errors.AsType[bus.RemoteError](err); refused || errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrBadSubject) {
			s.log.Error("dropped an event that can never be sent", "id", event.ID, "error", err)
		} else if err != nil {
			return batch[:i], err
		}
	}
	return batch, nil
}

// strike takes sent events out of key's record. Losing this write would only
// send them again, so it neither syncs the folder nor fails.
func (s *sender[T]) strike(key string, sent []events.Event) {
	if len(sent) == 0 {
		return
	}
	e := s.ledger.lock(key)
	defer s.ledger.unlock(e)
	last := sent[len(sent)-1]
	// If the last one has given way meanwhile, so have all before it.
	done := 1 + slices.IndexFunc(e.Unsent, func(event events.Event) bool { return event.ID == last.ID && event.Source == last.Source })
	e.Unsent = e.Unsent[done:]
	if err := e.write(s.ledger.path(key)); err != nil {
		s.log.Warn("could not record that events were sent", "key", key, "error", err)
	}
	if e.dropped > 0 {
		s.log.Warn("dropped the oldest events during an outage", "key", key, "count", e.dropped)
		e.dropped = 0
	}
}
