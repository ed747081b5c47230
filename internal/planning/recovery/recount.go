package recovery

import (
	"cmp"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/draft"
	"github.com/drover-fleet/drover/internal/planning/lifecycle"
	"github.com/drover-fleet/drover/internal/planning/rollout"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// newcomerTime is for how long after a restore a host that the backup does not
// know is believed about what it runs.
const newcomerTime = 24 * time.Hour

// NeedsRecount reports whether a host must be asked for a [Recount] before it is
// told anything. What a backup says of it could stop an instance that is busy, or
// start one again that is long gone.
func NeedsRecount(s *fleet.State, host string, now time.Time) bool {
	if known := s.Hosts[host]; known != nil {
		return known.Stale
	}
	return s.Meta.Recovering || now.Before(s.Meta.RestoredAt.Add(newcomerTime))
}

// Recount is all that a host holds. It takes the place of the backup's records.
type Recount struct {
	Host     string
	Info     protocol.HostInfo
	Holdings []protocol.Holding
}

// Apply implements planning.Input.
func (in Recount) Apply(d *draft.Draft) error {
	if !NeedsRecount(d.State, in.Host, d.Now) {
		return nil
	}
	host := cmp.Or(d.Hosts[in.Host], &fleet.Host{Name: in.Host, State: events.Silent})
	newcomer := d.Hosts[in.Host] == nil
	host.Stale, host.Info, host.Strays = false, in.Info, nil
	d.PutHost(host)
	lifecycle.SetHostState(d, host, events.Online)
	if newcomer && d.Meta.Recovering && !d.Meta.QuorumSince.IsZero() {
		d.Meta.QuorumSince = d.Now // Others that the state lacks may follow.
		d.Put(d.Meta)
	}

	before := slices.Collect(fleet.Sorted(host.Instances))
	recorded := map[string]bool{}
	for _, h := range in.Holdings {
		recorded[h.Assignment.Instance] = true
		// An earlier restore may have left these ahead of the clock.
		d.Meta.Serial = max(d.Meta.Serial, protocol.SerialOf(h.Assignment.Instance))
		d.Put(d.Meta)
	}
	var staged []protocol.Holding
	for _, h := range slices.SortedStableFunc(slices.Values(in.Holdings), func(a, b protocol.Holding) int {
		return cmp.Compare(protocol.SerialOf(a.Assignment.Instance), protocol.SerialOf(b.Assignment.Instance))
	}) {
		if h.Assignment.Want == protocol.WantPrepare {
			staged = append(staged, h) // These are placed once it is known what is gone.
		} else {
			takeHolding(d, host, h)
		}
	}
	var planned []*fleet.Instance
	for _, i := range before {
		switch {
		case d.Instances[i.ID] != i:
		case i.Serial > d.Meta.Horizon:
			planned = append(planned, i)
		case len(in.Holdings) == 0 && i.Claim.Mark != "":
			// The host has lost its records, so it must look for the remote object by its mark.
			i.Claim.Seen = true
			d.Put(i)
		case !recorded[i.ID] && !i.Staged() && d.SpecOf(i).Kind == manifest.Job:
			// Its host has no record of this job, and will report it as blocked.
		default:
			forgetLost(d, i, len(in.Holdings) == 0)
		}
	}
	for _, h := range staged {
		takeHolding(d, host, h)
	}
	for _, i := range planned {
		retarget(d, i, len(in.Holdings) == 0)
	}
	if newcomer && !d.Meta.Recovering {
		rollout.FillHost(d, host)
	}
	return nil
}

// forgetLost forgets an instance that its host no longer has. A host that has no
// record of anything has lost its folder, and gets its instances back. On any
// other, the instance was stopped on purpose.
func forgetLost(d *draft.Draft, i *fleet.Instance, blank bool) {
	app := d.Apps[i.App]
	res := app.Resources[i.Resource]
	lost := blank && !i.Retired() && d.Incumbent(i) == nil && res.Spec != "" && d.SpecOf(i).Kind == manifest.Service
	next := d.Successor(i)
	d.Uncordon(i, "it has stopped")
	lifecycle.Forget(d, i)
	if lost && (next == nil || next.Serial <= d.Meta.Horizon) {
		stageAgain(d, res, app.Specs[res.Spec], i.Host)
	}
	if d.Meta.Recovering && len(res.Instances) == 0 && d.SpecOf(i).Kind == manifest.Service {
		d.SetSpec(res, nil)
	}
}

// retarget mends what a release staged on a host that was away since the restore,
// in the place of an instance that turns out to be gone.
func retarget(d *draft.Draft, i *fleet.Instance, blank bool) {
	if i.Replaces == "" || d.Instances[i.Replaces] != nil || blank {
		return
	}
	for _, other := range d.ResourceOf(i).Instances {
		if other.Host == i.Host && !other.Staged() && !other.Retired() && d.Successor(other) == nil {
			i.Replaces = other.ID
			d.Put(i)
			return
		}
	}
	lifecycle.Forget(d, i)
}
