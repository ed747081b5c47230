package gateway

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/bus/link"
	"github.com/drover-fleet/drover/internal/protocol"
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
	traffic *link.Feed[protocol.Traffic]
	maxHeld int

	mu sync.Mutex
	// routes is nil until there is a table.
	routes routes
	// backends also holds those that have left the table with work in flight, in
	// case they return.
	backends map[string]*backend
	draining map[string]*backend
	held     map[manifest.Route]int
	// inherited holds the counts of the gateway's earlier processes.
	inherited map[*predecessor]counts
	// changed is closed, and replaced, with each table.
	changed chan struct{}
}

// A backend is an instance's count, which outlives any one table.
type backend struct {
	id       string
	inFlight int
	drain    int64
	// drainStored is true once the table that asks for this drain is on disk.
	drainStored bool

	// listed is true while the table has it, with these ports.
	listed bool
	ports  []protocol.BackendPort
	// upstreams has one for each port that is open.
	upstreams []*upstream
}

func newRouter(dial dialer) *router {
	return &router{
		dial:      dial,
		traffic:   link.NewFeed[protocol.Traffic](),
		maxHeld:   maxHeld,
		backends:  map[string]*backend{},
		draining:  map[string]*backend{},
		held:      map[manifest.Route]int{},
		inherited: map[*predecessor]counts{},
		changed:   make(chan struct{}),
	}
}

// apply changes the table in one step. It touches only the backends that c names,
// since every request waits for it.
func (r *router) apply(c change) {
	ids := slices.Sorted(maps.Keys(c))
	var closed []*upstream

	r.mu.Lock()
	if r.routes == nil {
		r.routes = routes{}
	}
	for _, id := range ids {
		b := r.backends[id]
		if b == nil {
			b = &backend{id: id}
			r.backends[id] = b
		}
		var wanted protocol.Backend
		if b.listed = c[id] != nil; b.listed {
			wanted = *c[id]
		}
		r.setDrain(b, wanted.Drain)
		closed = append(closed, r.setPorts(b, wanted)...)
		r.dropIfUnused(b)
	}
	close(r.changed)
	r.changed = make(chan struct{})
	r.mu.Unlock()

	for _, u := range closed {
		u.closeIdle()
	}
}

func (r *router) setDrain(b *backend, drain int64) {
	if b.drain == drain {
		return
	}
	b.drain, b.drainStored = drain, false
	r.traffic.Delete(b.id)
	if drain == 0 {
		delete(r.draining, b.id)
	} else {
		r.draining[b.id] = b
	}
}

// setPorts keeps the upstreams that stay open, and returns the others.
func (r *router) setPorts(b *backend, wanted protocol.Backend) (closed []*upstream) {
	closed, b.upstreams = b.upstreams, nil
	for _, port := range wanted.Ports {
		rt := r.routes.add(port)
		if !wanted.Open || wanted.Drain != 0 || port.Address == "" {
			continue
		}
		at := endpoint{instance: b.id, host: wanted.Host, address: port.Address}
		if i := slices.IndexFunc(closed, func(u *upstream) bool { return u.endpoint == at && u.route == rt }); i >= 0 {
			b.upstreams = append(b.upstreams, closed[i])
			closed = slices.Delete(closed, i, i+1)
		} else {
			b.upstreams = append(b.upstreams, rt.join(at, b, r.dial))
		}
	}
	for _, u := range closed {
		u.leave()
	}
	// The old ports are removed after the new ones are added, so that a route which only
	// this backend has is kept and not made anew.
	for _, port := range b.ports {
		r.routes.remove(port)
	}
	b.ports = wanted.Ports
	return closed
}

func (r *router) dropIfUnused(b *backend) {
	if !b.listed && b.inFlight == 0 {
		delete(r.backends, b.id)
	}
}

// tableStored says that the table last applied is on disk, and starts to report on its
// draining backends. A count of zero that was reported sooner could be undone by a restart
// from an older table.
func (r *router) tableStored() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range r.draining {
		if !b.drainStored {
			b.drainStored = true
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

// publish reports a backend's count, once every process of the gateway has stopped routing there.
func (r *router) publish(b *backend) {
	if !b.drainStored {
		return
	}
	total := protocol.Traffic{Drain: b.drain, InFlight: b.inFlight}
	for _, theirs := range r.inherited {
		if theirs[b.id].Drain != b.drain {
			return
		}
		total.InFlight += theirs[b.id].InFlight
	}
	r.traffic.Put(b.id, total)
}

// release ends a request that [router.acquire] counted.
func (r *router) release(u *upstream) {
	r.mu.Lock()
	u.backend.inFlight--
	if u.backend.inFlight == 0 {
		r.publish(u.backend)
		r.dropIfUnused(u.backend)
	}
	closed := u.closed
	r.mu.Unlock()

	if closed {
		u.closeIdle()
	}
}
