package planning

import (
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// inTheWay returns the instances that have to be gone before i starts.
func (d *decider) inTheWay(i *fleet.Instance) []*fleet.Instance {
	all, _ := d.crowd(i)
	for _, other := range append(slices.Concat(d.portHolders(i), d.volumeHolders(i)), d.predecessor(i)) {
		if other != nil && !slices.Contains(all, other) {
			all = append(all, other)
		}
	}
	return all
}

// evicts reports whether an instance in i's way is retired early for it.
func (d *decider) evicts(i, other *fleet.Instance) bool {
	return other.App == i.App && !other.Retired() && d.doomed(other) && d.SpecOf(other).Kind == manifest.Service
}

// indispensable returns an instance that i would evict, and whose own batch or
// gate does not let it go yet, or nil.
func (d *decider) indispensable(i *fleet.Instance) *fleet.Instance {
	inTheWay := d.inTheWay(i)
	// Its turn may have come for free, while the instance that it replaces was unavailable.
	if old := d.Incumbent(i); i.Admitted() && slices.Contains(inTheWay, old) && d.Open(old) && d.batchEmptied(i) {
		return old
	}
	leaving := slices.DeleteFunc(inTheWay, func(other *fleet.Instance) bool {
		next := d.Successor(other)
		return !d.evicts(i, other) || !other.Observed.Serving() || next == nil || next.Admitted()
	})
	for _, other := range leaving {
		if other.ID == i.Replaces {
			continue // Its turn is i's.
		}
		res := d.Apps[i.App].Resources[other.Resource]
		spare := d.sparePlaces(res)
		for _, kin := range leaving {
			if kin.Resource == res.Name {
				spare--
			}
		}
		if spare < 0 || d.gated(res, d.Successor(other), len(canaries(d.State, res))) {
			return other
		}
	}
	return nil
}

// sparePlaces returns how many more of a resource's places can be emptied.
func (d *decider) sparePlaces(res *fleet.Resource) int {
	spec := d.Apps[res.App].Specs[res.Spec]
	if spec == nil {
		return len(res.Instances)
	}
	spare := spec.Rollout.Batch.Of(d.places(res))
	for _, i := range res.Instances {
		if d.returning(i) || d.down(i) || i.Pending() && i.Replaces != "" && (i.Admitted() || d.Incumbent(i) == nil) {
			spare--
		}
	}
	return spare
}

// batchEmptied reports whether a whole batch of the places of i's resource stand empty or are failing.
func (d *decider) batchEmptied(i *fleet.Instance) bool {
	res, empty := d.ResourceOf(i), 0
	for _, other := range res.Instances {
		if d.down(other) || other.Pending() && other.Admitted() && !other.Surplus && other.Replaces != "" && d.Incumbent(other) == nil && !d.Away(other.Host) {
			empty++
		}
	}
	return empty > 0 && empty >= d.SpecOf(i).Rollout.Batch.Of(d.places(res))
}
