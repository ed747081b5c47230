package planning

import (
	"cmp"
	"slices"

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

func newLedger(s *fleet.State, app *fleet.App, g goal) ledger {
	l := ledger{left: map[string]fleet.Capacity{}, reserved: map[string][]string{}}
	replaced := map[string]bool{}
	for _, i := range s.Instances {
		if i.Pending() && !g.frees(s, app, i) {
			replaced[i.Replaces] = true
		}
	}
	for host := range fleet.Sorted(s.Hosts) {
		left := host.Capacity()
		for i := range fleet.Sorted(host.Instances) {
			switch next := g.specs[i.Resource]; {
			case i.Retired() && !i.Yielding(), replaced[i.ID], s.SpecOf(i).Kind == manifest.Job:
			case !g.frees(s, app, i):
				left = left.Minus(s.SpecOf(i).Needs())
			case next == nil || next.Kind == manifest.Job || i.Staged() || s.Incumbent(i) != nil || !eligible(host, next):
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

// crowd returns the instances that have to go before there is room for i on its
// host. If there would be none even then, it says why instead.
func (d *decider) crowd(i *fleet.Instance) (inTheWay []*fleet.Instance, lack string) {
	host, need := d.HostOf(i), d.SpecOf(i).Needs()
	if need == (fleet.Capacity{}) {
		return nil, ""
	}
	free := d.Free(host)
	// What is going anyway is waited for before anything is taken out of service.
	going := func(other *fleet.Instance) bool { return other.Retired() || d.SpecOf(other).Kind == manifest.Job }
	candidates := slices.DeleteFunc(slices.Collect(fleet.Sorted(host.Instances)), func(other *fleet.Instance) bool {
		return other.Staged() || !going(other) && (other.App != i.App || !d.doomed(other))
	})
	stopsFirst := d.SpecOf(i).Rollout.Order == manifest.StopFirst
	slices.SortStableFunc(candidates, func(a, b *fleet.Instance) int {
		return cmp.Or(
			prefer(stopsFirst && a.ID == i.Replaces, stopsFirst && b.ID == i.Replaces),
			prefer(going(a), going(b)),
			prefer(a.ID == i.Replaces, b.ID == i.Replaces),
			prefer(d.Successor(a) == nil, d.Successor(b) == nil))
	})
	for _, other := range candidates {
		if freer := free.Plus(d.SpecOf(other).Needs()); freer.Short(need) != free.Short(need) {
			inTheWay, free = append(inTheWay, other), freer
		}
	}
	if !free.Covers(need) {
		return nil, "host " + host.Name + " has " + free.Lack(need)
	}
	return inTheWay, ""
}

// displaced says why a staged instance cannot have its port or its room, or "".
func (d *decider) displaced(i *fleet.Instance) string {
	if !i.Staged() || !d.SpecOf(i).Contends() {
		return ""
	}
	if squatter := d.squatter(i); squatter != nil {
		return "it needs a port that " + squatter.String() + " keeps"
	}
	if _, lack := d.crowd(i); lack != "" {
		return lack
	}
	if other := d.indispensable(i); other != nil {
		return "it needs the place of " + other.String() + ", which " + other.Resource + " cannot spare"
	}
	return ""
}
