package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
)

// subjectTrouble is apart from the planner's ping, since a planner that cannot store
// is not active, and must not keep a standby from trying.
const subjectTrouble = "_drover.planner.trouble"

// slowWrite is how long a write may go unanswered before that counts as trouble.
const slowWrite = 5 * time.Second

// A Monitor knows why a planner's writes fail. It outlasts the writers, each of which
// ends with its first error. The zero value is ready, and safe for concurrent use.
type Monitor struct {
	// Fault, if not nil, returns why the NATS server cannot store, which no write may have met yet.
	Fault func() error

	mu       sync.Mutex
	byStream map[string]writeStatus
}

type writeStatus struct {
	// failure is the outcome of the last write that ended.
	failure error
	// began is set while a write is under way.
	began time.Time
}

// begin notes that a write is under way. Defer end with the address of its error.
func (m *Monitor) begin(stream string) (end func(*error)) {
	m.update(stream, func(s *writeStatus) { s.began = time.Now() })
	return func(err *error) { m.Note(stream, *err) }
}

// Note records how an attempt to write to a stream ended.
func (m *Monitor) Note(stream string, err error) {
	m.update(stream, func(s *writeStatus) {
		// These two say nothing of the storage.
		if s.began = (time.Time{}); !errors.Is(err, ErrFenced) && !errors.Is(err, context.Canceled) {
			s.failure = err
		}
	})
}

func (m *Monitor) update(stream string, change func(*writeStatus)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byStream == nil {
		m.byStream = map[string]writeStatus{}
	}
	status := m.byStream[stream]
	change(&status)
	m.byStream[stream] = status
}

func (m *Monitor) trouble() string {
	if m.Fault != nil {
		if err := m.Fault(); err != nil {
			return fmt.Sprintf("nothing can be stored, so releases and drains stand still: %v", err)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, stream := range slices.Sorted(maps.Keys(m.byStream)) {
		status := m.byStream[stream]
		if waited := time.Since(status.began); status.failure == nil && !status.began.IsZero() && waited > slowWrite {
			status.failure = fmt.Errorf("no answer for %s", waited.Round(time.Second))
		}
		if status.failure != nil {
			return fmt.Sprintf("the planner cannot write to %s, so releases and drains stand still (%v); look at NATS's disk and log", stream, status.failure)
		}
	}
	return ""
}

// Serve answers [Trouble] until the subscription ends.
func (m *Monitor) Serve(conn *bus.Conn) (*nats.Subscription, error) {
	return bus.Handle(conn.NATS, subjectTrouble, func(in bus.Incoming[struct{}, string]) { in.Reply(m.trouble()) })
}

// Trouble returns a sentence on why the planner cannot store its decisions. It is
// empty if the planner can, or if none answers.
func Trouble(ctx context.Context, conn *bus.Conn) string {
	trouble, _ := bus.Call[string](ctx, conn.NATS, subjectTrouble, struct{}{}) // A planner that is missing shows elsewhere.
	return trouble
}
