package gateway

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/link"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// reportEvery is how often the planner learns of counts that are not zero.
const reportEvery = time.Second

// A router gives each request a backend, and counts it there until it is released.
//
// One lock covers the table and the counts. A request is thus either counted
// before its backend closes or never sent there, and the count of a closed
// backend only falls.
type router struct {
	dial    dialer
	traffic *link.Feed[wire.Traffic]
	maxHeld int

	mu sync.Mutex
	// routes is nil until there is a table.
	routes routes
	// backends also holds those that have left the table with work in flight, in
	// case they return.
	backends  map[string]*backend
	upstreams map[endpoint]*upstream
	draining  []*backend
	held      map[manifest.Route]int
	// changed is closed, and replaced, with each table.
	changed chan struct{}
}

// A backend is an instance's count, which outlives any one table.
type backend struct {
	id       string
	inFlight int
	drain    int64
	// promised is true once the table that asks for this drain is on disk.
	promised bool
}

func newRouter(dial dialer) *router {
	return &router{
		dial:     dial,
		traffic:  link.NewFeed[wire.Traffic](),
		maxHeld:  maxHeld,
		backends: map[string]*backend{},
		held:     map[manifest.Route]int{},
		changed:  make(chan struct{}),
	}
}

// apply replaces the table in one step.
func (r *router) apply(t table) {
	ids := slices.Sorted(maps.Keys(t))

	r.mu.Lock()
	r.setBackends(t)
	closed := r.setRoutes(t, ids)
	close(r.changed)
	r.changed = make(chan struct{})
	r.mu.Unlock()

	for _, u := range closed {
		u.closeIdle()
	}
}

func (r *router) setBackends(t table) {
	for id := range t {
		if r.backends[id] == nil {
			r.backends[id] = &backend{id: id}
		}
	}
	r.draining = nil
	for id, b := range r.backends {
		wanted, listed := t[id]
		if b.drain != wanted.Drain {
			b.drain, b.promised = wanted.Drain, false
			r.traffic.Delete(id)
		}
		if b.drain != 0 {
			r.draining = append(r.draining, b)
		}
		if !listed && b.inFlight == 0 {
			delete(r.backends, id)
		}
	}
}

// setRoutes keeps the upstreams that stay open, and returns the others.
func (r *router) setRoutes(t table, ids []string) (closed []*upstream) {
	all, open := map[manifest.Route]*route{}, make(map[endpoint]*upstream, len(r.upstreams))
	for _, id := range ids {
		b := t[id]
		for _, port := range b.Ports {
			rt := all[port.Route]
			if rt == nil {
				rt = &route{name: port.Route}
				all[port.Route] = rt
			}
			rt.hold = max(rt.hold, port.Hold)
			if !b.Open || b.Drain != 0 || port.Address == "" {
				continue
			}
			at := endpoint{instance: id, host: b.Host, address: port.Address}
			if open[at] == nil {
				if open[at] = r.upstreams[at]; open[at] == nil {
					open[at] = newUpstream(at, r.backends[id], r.dial)
				}
			}
			rt.open = append(rt.open, open[at])
		}
	}
	for _, list := range r.routes {
		for _, old := range list {
			if rt := all[old.name]; rt != nil {
				rt.next = old.next
			}
		}
	}
	for at, u := range r.upstreams {
		if open[at] == nil {
			u.closed = true
			closed = append(closed, u)
		}
	}
	r.routes, r.upstreams = indexRoutes(all), open
	return closed
}

// promise starts to report on the draining backends. The table that was last
// applied must be on disk.
func (r *router) promise() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range r.draining {
		if !b.promised {
			b.promised = true
			r.publish(b)
		}
	}
}

// report brings the planner's counts up to date.
func (r *router) report() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range r.draining {
		r.publish(b)
	}
}

func (r *router) publish(b *backend) {
	if b.promised {
		r.traffic.Put(b.id, wire.Traffic{Drain: b.drain, InFlight: b.inFlight})
	}
}

// release ends a request that [router.acquire] counted.
func (r *router) release(u *upstream) {
	r.mu.Lock()
	u.backend.inFlight--
	if u.backend.inFlight == 0 {
		r.publish(u.backend)
	}
	closed := u.closed
	r.mu.Unlock()

	if closed {
		u.closeIdle()
	}
}
