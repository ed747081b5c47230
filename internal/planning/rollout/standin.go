package rollout

import (
	"cmp"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/lifecycle"
	"github.com/drover-fleet/drover/internal/planning/placement"
)

// standIn starts a resource's only instance elsewhere, while its host waits for its turn to be emptied.
func (r *round) standIn(res *fleet.Resource) {
	if res.Course != "" || res.Spec == "" {
		return
	}
	for _, i := range slices.Clone(res.Instances) {
		if old := r.Incumbent(i); i.Purpose == fleet.StandIn && old != nil && (r.HostOf(old).AwaitsTurn() == nil || r.Away(i.Host)) {
			lifecycle.Retire(r.Draft, i, "")
		}
	}
	i := needsStandIn(r.State, res)
	if i == nil {
		return
	}
	free, _ := otherHosts(r.State, i)
	if len(free) == 0 {
		return
	}
	if slot, ok := placement.NewFinder(r.State, res, r.SpecOf(i), free).Next(); ok {
		lifecycle.Stage(r.Draft, res, r.SpecOf(i), slot, i.ID, "").Purpose = fleet.StandIn
	}
}

// needsStandIn returns a resource's only instance, if that can move, has no successor,
// and is on a host that waits for its turn. Or else nil.
func needsStandIn(s *fleet.State, res *fleet.Resource) *fleet.Instance {
	i := onlyInstance(res)
	if i == nil || s.HostOf(i).AwaitsTurn() == nil || s.Away(i.Host) || !s.Open(i) || placement.WhyPinned(s, i) != "" {
		return nil
	}
	if s.Apps[i.App].Replicas(res.Name, s.SpecOf(i)).Each {
		return nil
	}
	return i
}

// onlyInstance returns a resource's instance if just one is wanted, or else nil.
func onlyInstance(res *fleet.Resource) (only *fleet.Instance) {
	for _, i := range res.Instances {
		if i.Retired() {
			continue
		}
		if only != nil {
			return nil
		}
		only = i
	}
	return only
}

// otherHosts returns the hosts that may have i's stand-in, and apart from them those
// that may once they are back: a host that asked for its turn first goes first.
func otherHosts(s *fleet.State, i *fleet.Instance) (free, first []string) {
	ours := s.HostOf(i).AwaitsTurn()
	for host := range fleet.Sorted(s.Hosts) {
		switch theirs := host.AwaitsTurn(); {
		case host.Name == i.Host, !placement.Eligible(host, s.SpecOf(i)):
		case host.Emptying(), theirs != nil && cmp.Or(theirs.AskedAt.Compare(ours.AskedAt), cmp.Compare(host.Name, i.Host)) < 0:
			first = append(first, host.Name)
		default:
			free = append(free, host.Name)
		}
	}
	return free, first
}

// StandInWait says what a host's turn has to wait for on account of a resource's stand-in, or "".
func StandInWait(s *fleet.State, host *fleet.Host, res *fleet.Resource) string {
	for _, i := range res.Instances {
		old := host.Instances[i.Replaces]
		if i.Purpose == fleet.StandIn && old != nil && i.Pending() && !i.Broken() && !s.Away(i.Host) && Displaced(s, i) == "" {
			return i.String() + " to stand in for " + old.ID
		}
	}
	if i := needsStandIn(s, res); i != nil && i.Host == host.Name {
		if _, first := otherHosts(s, i); len(first) > 0 {
			return "another host for " + i.ID + ", such as " + first[0] + " once it is back"
		}
	}
	return ""
}
