package placement

import (
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A ledger says what each host will have left once an app has reached a goal.
type ledger struct {
	left map[string]fleet.Capacity
	// reserved holds the hosts on which each of the goal's resources is expected to
	// stay, so that one that is placed earlier does not take its room.
	reserved map[string][]string
}

func newLedger(s *fleet.State, app *fleet.App, g Goal) ledger {
	l := ledger{left: map[string]fleet.Capacity{}, reserved: map[string][]string{}}
	replaced := map[string]bool{}
	for _, i := range s.Instances {
		if i.Pending() && !g.decides(s, app, i) {
			replaced[i.Replaces] = true
		}
	}
	for host := range fleet.Sorted(s.Hosts) {
		left := host.Capacity()
		for i := range fleet.Sorted(host.Instances) {
			switch next := g.Specs[i.Resource]; {
			case i.Retired() && !i.Yielding(), replaced[i.ID], s.SpecOf(i).Kind == manifest.Job:
			case !g.decides(s, app, i):
				left = left.Minus(s.SpecOf(i).Needs())
			case next == nil || next.Kind == manifest.Job || i.Staged() || s.Incumbent(i) != nil || !Eligible(host, next):
			case app.Replicas(i.Resource, next).Each || len(l.reserved[i.Resource]) < app.Replicas(i.Resource, next).Count:
				l.reserved[i.Resource] = append(l.reserved[i.Resource], host.Name)
				left = left.Minus(next.Needs())
			}
		}
		l.left[host.Name] = left
	}
	return l
}

// unreserve gives a resource's room back, for it to be placed in.
func (l ledger) unreserve(resource string, spec *fleet.Spec) {
	for _, host := range l.reserved[resource] {
		l.left[host] = l.left[host].Plus(spec.Needs())
	}
	delete(l.reserved, resource)
}
