package planning

import (
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
)

// A batch bounds how many of a resource's places are changing hands at once. It
// is counted from what hosts report, so a place stays taken while its instance
// is broken or out of reach.
type batch struct {
	*round
	size int
	// taken counts the places in use. Stuck ones will not come free by
	// themselves, and ours are those that the running release waits for.
	taken, stuck, ours int
	holder             *fleet.Instance
}

// newBatch counts the places of a resource whose first canaries have begun.
func (r *round) newBatch(res *fleet.Resource, spec *fleet.Spec, first int) *batch {
	b := &batch{round: r, size: spec.Rollout.Batch.Of(r.places(res))}
	for _, i := range res.Instances {
		if r.unresumed(i) {
			b.taken, b.stuck, b.holder = b.taken+1, b.stuck+1, i
		} else if r.returning(i) {
			b.taken++
		}
		alone := r.Incumbent(i) == nil
		// An empty place counts before its turn, unless it waits for a promotion.
		empty := alone && !r.gated(res, i, first)
		if !i.Pending() || i.Surplus || !i.Admitted() && !empty {
			continue
		}
		// A place on a held host is out of service on its holder's account, unless a
		// release had begun to empty it. One that cannot be had is as good as out of reach.
		switch unreachable := r.unreachable(i) != "" || r.displaced(i) != ""; {
		case i.Broken(), r.overdueRestart(i), unreachable && alone && i.Replaces != "" && (i.Admitted() && i.Purpose != fleet.Refill || !r.HostOf(i).Held()):
			b.taken, b.stuck, b.holder = b.taken+1, b.stuck+1, i
		case !unreachable:
			b.take(i)
		}
	}
	return b
}

// returning reports whether an instance that was closed has yet to take work again,
// with no successor under way to hold its place in the batch.
func (d *decider) returning(i *fleet.Instance) bool {
	downSinceOpen := !i.Observed.Serving() && i.ReopenedAt.IsZero()
	if !i.Ready() || i.Retired() || i.Surplus || downSinceOpen || d.Able(i) || d.Away(i.Host) {
		return false
	}
	next := d.Successor(i)
	return next == nil || !next.Admitted()
}

// unresumed reports whether a returning instance has stayed quiet or down for as long
// as it had to start. A host says the same of a resume hook that is slow and one that fails.
func (r *round) unresumed(i *fleet.Instance) bool {
	closed := i.Work().State == protocol.WorkQuiet || !i.Observed.Serving()
	return closed && r.returning(i) && r.past(r.app, i.ReopenedAt.Add(r.SpecOf(i).StartupTimeout.Std()))
}

// places counts the instances that a resource is going to have.
func (d *decider) places(res *fleet.Resource) (count int) {
	for _, i := range res.Instances {
		if d.Incumbent(i) == nil && !i.Retired() && !i.Surplus {
			count++
		}
	}
	return count
}

// overdueRestart reports whether i is the restart of a skipped instance, which
// no release waits for.
func (r *round) overdueRestart(i *fleet.Instance) bool {
	old := r.Instances[i.Replaces]
	return i.Purpose == fleet.Refill && !r.watches(i) && old != nil && old.Drain != nil && old.Drain.Overdue
}

func (b *batch) take(i *fleet.Instance) {
	if b.taken++; b.watches(i) {
		b.ours++
	}
}

// free reports whether starting i takes nothing out of service.
func (b *batch) free(i *fleet.Instance) bool {
	old := b.Incumbent(i)
	return old == nil || !old.Observed.Serving() || b.returning(old) || i.Purpose == fleet.Rescue && b.Silent(old.Host)
}

// admits gives i a place in the batch if there is one, or if it needs none.
func (b *batch) admits(i *fleet.Instance) bool {
	if b.taken >= b.size && !b.free(i) {
		return false
	}
	b.take(i)
	return true
}
