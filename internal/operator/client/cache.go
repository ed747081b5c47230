package client

import (
	"context"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/storage/store"
)

// rollKept is how long the services' answers stand for a state that is unchanged.
const rollKept = time.Second

// A Cache holds the last state that was read, for any number of goroutines. Its
// zero value is ready.
//
// It asks the stream where it ends instead of watching it. That costs one small
// request, and a caller who has just given a command never sees the state before.
type Cache struct {
	mu    sync.Mutex
	state *fleet.State
	// The state was current at checkedAt, when the stream had this end.
	checkedAt time.Time
	end       streamEnd

	rollMu   sync.Mutex
	services []Service
	rolledAt time.Time
	rolledOn *fleet.State
}

type streamEnd struct {
	created  int64
	sequence uint64
}

func (c *Cache) load(ctx context.Context, conn *bus.Conn) (*fleet.State, error) {
	asked := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	// All who queued behind one read share the next.
	if c.checkedAt.After(asked) {
		return c.state, nil
	}
	now := time.Now()
	stream, err := conn.JetStream.Stream(ctx, bus.StateStream)
	if err != nil {
		return nil, err
	}
	end := streamEnd{stream.CachedInfo().Created.UnixNano(), stream.CachedInfo().State.LastSeq}
	if end != c.end {
		state, err := store.Load(ctx, conn)
		if err != nil {
			return nil, err
		}
		c.state, c.end = state, end
	}
	c.checkedAt = now
	return c.state, nil
}

// roll returns the services' answers, calling ping only if the last are old.
func (c *Cache) roll(state *fleet.State, ping func() []Service) []Service {
	asked := time.Now()
	c.rollMu.Lock()
	defer c.rollMu.Unlock()
	if age := asked.Sub(c.rolledAt); age > rollKept || age > 0 && state != c.rolledOn {
		c.services, c.rolledOn = ping(), state
		c.rolledAt = time.Now()
	}
	return c.services
}
