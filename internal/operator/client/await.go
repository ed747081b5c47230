package client

import (
	"context"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/storage/store"
)

// resync is the longest that Await goes without reading the state.
const resync = time.Second

// Await calls check with the fleet's state now and after every change, until check
// is done or fails. It waits through a lost connection.
func (c Client) Await(ctx context.Context, check func(*fleet.State) (done bool, err error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	commits, err := store.Watch(ctx, c.Conn)
	if err != nil {
		return err
	}
	for {
		if state, err := c.State(ctx); err == nil {
			if done, err := check(state); done || err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-commits:
		case <-time.After(resync):
		}
	}
}
