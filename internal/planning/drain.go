package planning

import (
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// tend closes an app's instances to new work, or opens them, as the state now
// calls for, and stops those that are retired and drained.
func (d *decider) tend(app *fleet.App) {
	for _, i := range app.Instances() {
		if i.Staged() || d.SpecOf(i).Kind != manifest.Service || i.Claim.Passed {
			continue
		}
		if i.Yielding() && d.Successor(i) == nil {
			d.recall(i)
		}
		switch {
		case i.Retired() || d.HostOf(i).Held() && !d.SpecOf(i).Remote():
			d.drain(i)
		case i.PriorBar == fleet.BarSet:
			d.renew(i)
		case i.Drain != nil:
			d.reopen(i)
		case i.Work().State == protocol.WorkQuiet && d.SpecOf(i).Drain.Resume == nil:
			// Its hooks were changed while it was quiet.
			d.renew(i)
		case !i.ReopenedAt.IsZero() && d.Able(i):
			i.ReopenedAt = never
			d.Put(i)
		case i.Ready() && !i.Offered() && (d.SpecOf(i).Routed() || len(d.RoutedPorts(i)) > 0):
			i.Offer = d.NextSerial(d.now)
			d.Put(i)
		}
	}
}

// probeAgain is called when an instance's requests or leases have ended. The last
// of them may have left work behind that no earlier probe could see.
func (d *decider) probeAgain(i *fleet.Instance) {
	if d.SpecOf(i).Drain.Busy != nil {
		d.AskAboutWork(i, d.now)
	}
}

// drain takes an instance's drain one step further.
func (d *decider) drain(i *fleet.Instance) {
	d.Close(i, d.now)
	drain := i.Drain
	// A quiet instance may refuse requests, so the gateways stop sending them first.
	// A count of a remote one's work means little while its users can add to it.
	if !drain.Quieted() && !slices.Contains(slices.Collect(maps.Values(drain.Gateways)), fleet.Unconfirmed) && len(d.Users(i)) == 0 {
		d.Quiet(i, d.now)
	}
	if drain.Quieted() && !i.QuietSent && d.SpecOf(i).Drain.Quiet != nil {
		i.QuietSent = true
		d.Put(i)
	}
	switch cordoned := !drain.CordonedAt.IsZero(); {
	case cordoned && !i.Retired():
		d.uncordon(i, "it is wanted again")
	case !cordoned && i.Retired() && !d.Silent(i.Host):
		d.cordon(i)
		return // The cordon is announced before what comes of it.
	}
	blockers := d.Blockers(i)
	switch {
	case i.Want() == protocol.WantDrain && drain.Forced:
		d.stop(i)
	case len(blockers) > 0:
		d.escalate(i, blockers)
	case i.Want() != protocol.WantDrain || d.stayOfStop(i) != "":
	case !d.needsBar(i):
		d.stop(i)
	case !drain.BarAsked():
		d.Bar(i)
	}
}

// stayOfStop says why a retired instance is not stopped even when drained, or "".
func (d *decider) stayOfStop(i *fleet.Instance) string {
	if next := d.heir(i); next != nil {
		return next.ID + " is to take it over"
	}
	if slices.Contains(d.Meta.Closing, i.Host) {
		return ""
	}
	if i.Yielding() {
		if next := d.Successor(i); next.Observed.State != events.InstancePrepared {
			return next.ID + " has yet to be fetched"
		}
	}
	return d.HostOf(i).Away()
}

// needsBar reports whether work could still be admitted to an instance that holds no lease.
func (d *decider) needsBar(i *fleet.Instance) bool {
	return d.SpecOf(i).Drain.Leases && !i.Gone() && d.LeasesUnknown(i) == "" && !i.Drain.Leases.Barred
}

// stop sends a drained or forced instance its stop signal.
func (d *decider) stop(i *fleet.Instance) {
	if !d.DrainsByExit(i) && !i.Drain.Forced {
		d.recordLate(i, d.action(i, events.StepDrain, ""))
	}
	// One that has lost its route may have taken work since that no gateway saw.
	byExit, neverWorked := len(d.SpecOf(i).Measures()) == 0, !i.Worked() && i.Trouble() != ""
	d.Stop(i, fleet.StopTerms{
		Patient: byExit && d.SpecOf(i).Stop.Grace == nil && !neverWorked && !i.Drain.Forced,
		Barred:  i.Drain.Leases != nil && i.Drain.Leases.Barred,
	}, d.now)
}

// reopen ends the drain of an instance that is wanted back.
func (d *decider) reopen(i *fleet.Instance) {
	if d.NeedsRestart(i) {
		d.renew(i)
		return
	}
	d.uncordon(i, "it is wanted again")
	d.Reopen(i, d.now)
}

// recall takes back an instance's retirement. The next round reopens it.
func (d *decider) recall(i *fleet.Instance) {
	if i.Recallable() {
		d.reprieve(i)
		d.Recall(i)
	} else {
		d.retire(i, i.RetiredBy)
	}
}

// reprieve tells the release that was taking an instance away that it stays.
func (d *decider) reprieve(i *fleet.Instance) {
	if i.RetiredBy != "" {
		d.recordLate(i, d.action(i, events.StepReopen, ""))
		i.RetiredBy = ""
	}
}

// LeaseReport is Redis's word on a draining instance.
type LeaseReport protocol.Leases

func (in LeaseReport) apply(d *decider) error {
	i, leases := d.Instances[in.Instance], protocol.Leases(in)
	if i != nil && i.PriorBar == fleet.BarUnknown {
		d.settlePriorBar(i, leases)
	}
	if i == nil || i.Drain == nil || i.Drain.ID != in.Drain || i.Drain.Leases != nil && *i.Drain.Leases == leases {
		return nil
	}
	i.Drain.Leases = &leases
	if leases.Held == 0 && leases.Unknown == "" {
		d.probeAgain(i)
	}
	d.Put(i)
	d.stir(d.Apps[i.App])
	return nil
}
