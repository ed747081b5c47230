package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/drover-fleet/drover/pkg/manifest"
)

const (
	// maxHeld is for each route, so that one that is down crowds out no other.
	maxHeld = 5000
	// tableHold is how long a request waits for the gateway's first table.
	tableHold = 5 * time.Second
	// dialCooldown is how long a backend is left alone after a failed dial.
	dialCooldown = 2 * time.Second
)

var (
	errNoRoute     = errors.New("no route matches this host and path")
	errUnavailable = errors.New("no instance can take this request now")
)

// acquire counts a request on the least busy backend of its route. If there is
// none, it waits until the route's hold has passed since the request arrived.
func (r *router) acquire(ctx context.Context, to destination, arrived time.Time) (*upstream, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ctx.Err() == nil {
		rt := r.routes.match(to)
		if r.routes == nil {
			rt = &route{hold: tableHold}
		} else if rt == nil {
			return nil, errNoRoute
		}

		now := time.Now()
		left, since := arrived.Add(rt.hold).Sub(now), now.Add(-dialCooldown)
		if left <= 0 && arrived.Before(since) {
			// Once its hold is over, a request skips every upstream that has failed since it
			// arrived. It could otherwise go from one dial that times out to the next for ever.
			since = arrived
		}
		if u := rt.leastBusy(since); u != nil {
			u.backend.inFlight++
			return u, nil
		}
		if left <= 0 || r.held[rt.name] >= r.maxHeld {
			return nil, errUnavailable
		}
		for _, u := range rt.open {
			left = min(left, u.failed.Sub(since))
		}
		r.hold(ctx, rt.name, left)
	}
	return nil, ctx.Err()
}

// hold gives up the lock until the table changes, for at most limit.
func (r *router) hold(ctx context.Context, name manifest.Route, limit time.Duration) {
	changed := r.changed
	r.held[name]++
	r.mu.Unlock()
	select {
	case <-changed:
	case <-time.After(limit):
	case <-ctx.Done():
	}
	r.mu.Lock()
	if r.held[name]--; r.held[name] == 0 {
		delete(r.held, name)
	}
}

// unreachable notes a failed dial, so that requests avoid u for [dialCooldown].
func (r *router) unreachable(u *upstream) {
	r.mu.Lock()
	defer r.mu.Unlock()
	u.failed = time.Now()
}
