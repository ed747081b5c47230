package gateway

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A route is a host name and path prefix, with the backends that are open for it.
type route struct {
	name manifest.Route
	// prefix has no final slash, so that of the root is empty.
	prefix string
	// hold is the longest that any of its backends asks for.
	hold time.Duration
	// ports counts the backend ports that have the route, open or not, by the hold that they
	// ask for.
	ports map[time.Duration]int
	open  []*upstream
	// next is where the search for the least busy backend begins, so that ties
	// take turns.
	next int
}

// routes holds each host name's routes, longest prefix first. Those for any host
// are under the empty name.
type routes map[string][]*route

// locate returns where a route is in its host's list, or where it belongs.
func (rs routes) locate(name manifest.Route) (host string, i int, found bool) {
	host, _ = name.Split()
	i, found = slices.BinarySearchFunc(rs[host], prefixOf(name), func(r *route, prefix string) int {
		return cmp.Or(cmp.Compare(len(prefix), len(r.prefix)), cmp.Compare(r.prefix, prefix))
	})
	return host, i, found
}

func prefixOf(name manifest.Route) string {
	_, prefix := name.Split()
	return strings.TrimSuffix(prefix, "/")
}

// add counts a port on its route, which it makes if need be.
func (rs routes) add(port protocol.BackendPort) *route {
	host, i, found := rs.locate(port.Route)
	if !found {
		rs[host] = slices.Insert(rs[host], i, &route{name: port.Route, prefix: prefixOf(port.Route), ports: map[time.Duration]int{}})
	}
	r := rs[host][i]
	r.ports[port.Hold]++
	r.hold = max(r.hold, port.Hold)
	return r
}

// remove undoes one add. A route goes with its last port.
func (rs routes) remove(port protocol.BackendPort) {
	host, i, _ := rs.locate(port.Route)
	r := rs[host][i]
	if r.ports[port.Hold]--; r.ports[port.Hold] > 0 {
		return
	}
	delete(r.ports, port.Hold)
	if len(r.ports) > 0 {
		r.hold = slices.Max(slices.Collect(maps.Keys(r.ports)))
	} else if rs[host] = slices.Delete(rs[host], i, i+1); len(rs[host]) == 0 {
		delete(rs, host)
	}
}

// join opens an endpoint to the route's requests.
func (r *route) join(at endpoint, b *backend, dial dialer) *upstream {
	u := newUpstream(at, b, dial)
	u.route, u.slot = r, len(r.open)
	r.open = append(r.open, u)
	return u
}

// leave closes u to its route's requests. The last upstream takes its slot.
func (u *upstream) leave() {
	open := u.route.open
	last := len(open) - 1
	open[u.slot], open[last].slot = open[last], u.slot
	u.route.open, u.closed = slices.Delete(open, last, last+1), true
}

// A destination is what a request asks for, in the form that routes are written in.
type destination struct{ host, path string }

func destinationOf(host, urlPath string) destination {
	name := (&url.URL{Host: host}).Hostname()
	return destination{host: strings.ToLower(strings.TrimSuffix(name, ".")), path: path.Clean(cmp.Or(urlPath, "/"))}
}

// match returns the route to a destination, or nil.
func (rs routes) match(to destination) *route {
	for _, host := range [...]string{to.host, ""} {
		for _, r := range rs[host] {
			if rest, ok := strings.CutPrefix(to.path, r.prefix); ok && (rest == "" || rest[0] == '/') {
				return r
			}
		}
	}
	return nil
}

// leastBusy returns the open backend with the least in flight, among those that
// have not failed a dial since the given time. It returns nil if there is none.
func (r *route) leastBusy(since time.Time) *upstream {
	var best *upstream
	start := r.next
	for i := range r.open {
		at := (start + i) % len(r.open)
		u := r.open[at]
		if u.failed.After(since) || best != nil && u.backend.inFlight >= best.backend.inFlight {
			continue
		}
		best, r.next = u, at+1
		if u.backend.inFlight == 0 {
			break
		}
	}
	return best
}
