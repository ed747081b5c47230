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
		if i.Yielding && successor(d.State, i) == nil {
			d.recall(i)
		}
		switch {
		case i.Retired() || d.HostOf(i).Held() && !d.SpecOf(i).Remote():
			d.drain(i)
		case i.OldBar == fleet.BarFound:
			d.renew(i)
		case i.Drain != nil:
			d.reopen(i)
		case i.Work().State == protocol.WorkQuiet && d.SpecOf(i).Drain.Resume == nil:
			// Its hooks were changed while it was quiet.
			d.renew(i)
		case !i.ReopenedAt.IsZero() && d.Able(i):
			i.ReopenedAt = never
			d.Put(i)
		case i.Ready && i.OfferedAt.IsZero() && d.SpecOf(i).Routed():
			i.OfferedAt, i.Offer = d.now, d.serial()
			d.Put(i)
		}
	}
}

// shut begins a drain, unless one is under way.
func (d *decider) shut(i *fleet.Instance) {
	if i.Drain != nil {
		return
	}
	i.Drain = &fleet.Drain{ID: d.serial(), Since: d.now}
	d.awaitGateways(i)
	// An instance that is retired with no process is drained once its host says so.
	d.ask(i)
}

// awaitGateways has a drain wait for every gateway that may route to the instance.
func (d *decider) awaitGateways(i *fleet.Instance) {
	i.Drain.Gateways = map[string]int{}
	for name, g := range d.Gateways {
		if g.Offered(i) {
			i.Drain.Gateways[name] = fleet.Unconfirmed
		}
	}
}

// ask sets aside what the host has said of an instance's work, and asks again.
func (d *decider) ask(i *fleet.Instance) {
	i.Round = d.serial()
	d.Put(i)
}

// probeAgain is called when an instance's requests or leases have ended. The last
// of them may have left work behind that no earlier probe could see.
func (d *decider) probeAgain(i *fleet.Instance) {
	if d.SpecOf(i).Drain.Busy != nil {
		d.ask(i)
	}
}

// drain takes an instance's drain one step further.
func (d *decider) drain(i *fleet.Instance) {
	d.shut(i)
	drain := i.Drain
	// A quiet instance may refuse requests, so the gateways stop sending them first.
	// A count of a remote one's work means little while its users can add to it.
	if !drain.Quiet && !slices.Contains(slices.Collect(maps.Values(drain.Gateways)), fleet.Unconfirmed) && len(d.Users(i)) == 0 {
		drain.Quiet = true
		d.ask(i)
	}
	if drain.Quiet && !i.Hushed && d.SpecOf(i).Drain.Quiet != nil {
		i.Hushed = true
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
	case i.Want == protocol.WantDrain && drain.Forced:
		d.stop(i)
	case len(blockers) > 0:
		d.escalate(i, blockers)
	case i.Want != protocol.WantDrain || d.stayOfStop(i) != "":
	case !d.needsBar(i):
		d.stop(i)
	case !drain.Bar:
		drain.Bar = true
		d.Put(i)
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
	if i.Yielding {
		if next := successor(d.State, i); next.Observed.State != events.InstancePrepared {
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
	byExit, neverWorked := len(d.SpecOf(i).Measures()) == 0, !i.Worked() && trouble(i) != ""
	i.Drain.Patient = byExit && d.SpecOf(i).Stop.Grace == nil && !neverWorked && !i.Drain.Forced
	i.Drain.Barred = i.Drain.Leases != nil && i.Drain.Leases.Barred
	i.Want, i.Drain.EndedAt, i.Yielding = protocol.WantStop, d.now, false
	d.Put(i)
}

// reopen ends the drain of an instance that is wanted back.
func (d *decider) reopen(i *fleet.Instance) {
	if spent(d.State, i) {
		d.renew(i)
		return
	}
	d.uncordon(i, "it is wanted again")
	// Whatever befell it while it was closed, such as a reboot, fails no release.
	if i.Drain, i.Forgiven = nil, i.Observed.Failures; i.Ready {
		i.Release = ""
	}
	i.ReopenedAt = d.now
	d.ask(i)
}

// spent reports whether only a restart can make a draining instance take work again.
func spent(s *fleet.State, i *fleet.Instance) bool {
	settings := s.SpecOf(i).Drain
	return i.Drain.Quiet && settings.Quiet != nil && settings.Resume == nil
}

// recallable reports whether a retired instance has yet to pass the point of no return.
func recallable(i *fleet.Instance) bool {
	return i.Want == protocol.WantDrain && !i.Drain.Bar && !i.Drain.Forced && i.OldBar != fleet.BarFound
}

// reusable reports whether a retired instance is healthy and can take work again.
func reusable(s *fleet.State, i *fleet.Instance) bool {
	return recallable(i) && i.Served && i.Observed.Serving() && !spent(s, i)
}

// recall takes back an instance's retirement. The next round reopens it.
func (d *decider) recall(i *fleet.Instance) {
	if recallable(i) {
		d.reprieve(i)
		i.Want, i.RetiredAt = protocol.WantRun, never
	}
	i.Yielding = false
	d.Put(i)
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
	if i != nil && i.OldBar == fleet.BarSuspected {
		d.settleOldBar(i, leases)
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
