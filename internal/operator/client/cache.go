package client

import (
	"context"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/storage/store"
)

// pingsKept is how long the services' answers are reused while the state is unchanged.
const pingsKept = time.Second

// A Cache holds the last state that was read, for any number of goroutines. Its
// zero value is ready.
//
// It asks the stream where it ends instead of watching it. That costs one small
// request, and a caller that has just given a command always sees its effect.
type Cache struct {
	mu    sync.Mutex
	state *fleet.State
	// The state was current at checkedAt, when the stream had this end.
	checkedAt time.Time
	end       streamEnd

	pingMu   sync.Mutex
	services []Service
	pingedAt time.Time
	pingedOn *fleet.State
}

type streamEnd struct {
	created  int64
	sequence uint64
}

func (c *Cache) load(ctx context.Context, conn *bus.Conn) (*fleet.State, error) {
	asked := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	// Callers that waited for the lock share any check that began after they asked.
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

// pings returns the services' answers, and calls ping only if the cached ones are stale.
func (c *Cache) pings(state *fleet.State, ping func() []Service) []Service {
	asked := time.Now()
	c.pingMu.Lock()
	defer c.pingMu.Unlock()
	if age := asked.Sub(c.pingedAt); age > pingsKept || age > 0 && state != c.pingedOn {
		c.services, c.pingedOn = ping(), state
		c.pingedAt = time.Now()
	}
	return c.services
}
