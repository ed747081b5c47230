package gateway

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/pkg/manifest"
)

// A route is a host name and path prefix, with the backends that are open for it.
type route struct {
	name manifest.Route
	// prefix has no final slash, so that of the root is empty.
	prefix string
	// hold is the longest that any of its backends asks for.
	hold time.Duration
	open []*upstream
	// next is where the search for the least busy backend begins, so that ties
	// take turns.
	next int
}

// routes holds each host name's routes, longest prefix first. Those for any host
// are under the empty name.
type routes map[string][]*route

func indexRoutes(all map[manifest.Route]*route) routes {
	index := routes{}
	for name, r := range all {
		host, prefix := name.Split()
		r.prefix = strings.TrimSuffix(prefix, "/")
		index[host] = append(index[host], r)
	}
	for _, list := range index {
		slices.SortFunc(list, func(a, b *route) int { return cmp.Compare(len(b.prefix), len(a.prefix)) })
	}
	return index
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
