package planning

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/names"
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

func (in Recount) apply(d *decider) error {
	if !NeedsRecount(d.State, in.Host, d.now) {
		return nil
	}
	host := cmp.Or(d.Hosts[in.Host], &fleet.Host{Name: in.Host, State: events.Silent})
	newcomer := d.Hosts[in.Host] == nil
	host.Stale, host.Info, host.Strays = false, in.Info, nil
	d.putHost(host)
	d.setHostState(host, events.Online)
	if newcomer && d.Meta.Recovering && !d.Meta.QuorumSince.IsZero() {
		d.Meta.QuorumSince = d.now // Others that the state lacks may follow.
		d.Put(d.Meta)
	}

	before := slices.Collect(fleet.Sorted(host.Instances))
	recorded := map[string]bool{}
	for _, h := range in.Holdings {
		recorded[h.Assignment.Instance] = true
		// An earlier restore may have left these ahead of the clock.
		d.Meta.Serial = max(d.Meta.Serial, serialOf(h.Assignment.Instance))
		d.Put(d.Meta)
	}
	for _, h := range slices.SortedStableFunc(slices.Values(in.Holdings), func(a, b protocol.Holding) int {
		return cmp.Compare(serialOf(a.Assignment.Instance), serialOf(b.Assignment.Instance))
	}) {
		d.believe(host, h)
	}
	var planned []*fleet.Instance
	for _, i := range before {
		switch {
		case d.Instances[i.ID] != i:
		case i.Serial > d.Meta.Horizon:
			planned = append(planned, i)
		case len(in.Holdings) == 0 && i.Claim.Mark != "":
			// Its thing is still out there, and the host has to look for it.
			i.Claim.Seen = true
			d.Put(i)
		case !recorded[i.ID] && !i.Staged() && d.SpecOf(i).Kind == manifest.Job:
			// Nobody knows how it ended, as its host will say.
		default:
			d.writeOff(i, len(in.Holdings) == 0)
		}
	}
	for _, i := range planned {
		d.retarget(i, len(in.Holdings) == 0)
	}
	if newcomer && !d.Meta.Recovering {
		d.furnish(host)
	}
	return nil
}

// serialOf returns the serial that [decider.stage] put in an id, or 0.
func serialOf(id string) int64 {
	serial, _ := strconv.ParseInt(id[strings.LastIndexByte(id, '-')+1:], 36, 48)
	return serial
}

// believe takes in one of a host's records.
func (d *decider) believe(host *fleet.Host, h protocol.Holding) {
	a, old := h.Assignment, d.Instances[h.Assignment.Instance]
	staged, stopped := a.Want == protocol.WantPrepare, h.Observed.State == events.InstanceStopped || h.Succeeded
	known := d.Apps[a.App] != nil && d.Apps[a.App].Resources[a.Resource] != nil
	switch {
	case !names.Valid(a.App), !names.Valid(a.Resource), !names.Valid(a.Instance), old != nil && old.Host != host.Name:
		return
	case stopped && !h.Succeeded, (staged || stopped && !known) && !d.Meta.Recovering:
		return
	case stopped && !known && serialOf(a.Instance) <= d.Meta.Horizon:
		return // The backup knows that its resource has been removed.
	}
	app, spec := d.app(a.App), fleet.NewSpec(a.App, a.Spec)
	app.CordonTTL = cmp.Or(app.CordonTTL, time.Hour)
	res := cmp.Or(app.Resources[a.Resource], &fleet.Resource{App: a.App, Name: a.Resource})
	if old != nil {
		d.Delete(old)
	}
	d.Put(app)
	d.Put(spec)
	if app.Resources[a.Resource] == nil {
		d.SetSpec(res, spec)
	}
	d.stir(app)
	if a.Temporary {
		// A rehearsal that is newer than the backup has left only its copy.
		app.Copy = cmp.Or(app.Copy, &fleet.Copy{Of: app.Name, Run: app.Name, Stage: fleet.Stopping})
		app.Copy.Drivers, app.Copy.Hosts = include(app.Copy.Drivers, spec.Driver), include(app.Copy.Hosts, host.Name)
		defer d.discard(app)
	}
	switch {
	case stopped:
		if !res.Succeeded(spec.Hash) && d.Meta.Recovering && serialOf(a.Instance) > d.Meta.Horizon {
			d.SetSpec(res, spec)
		}
		d.AddRun(&fleet.Run{
			ID: a.Instance, Serial: serialOf(a.Instance), App: a.App, Resource: a.Resource, Hash: spec.Hash,
			Release: a.Release, Host: host.Name, Status: fleet.RunSucceeded, ExitCode: h.Observed.ExitCode,
		})
	case staged:
		d.stage(res, spec, host.Name, "", "")
	default:
		d.adopt(host, spec, h, cmp.Or(old, &fleet.Instance{}))
	}
}

// adopt makes the record of an instance that has been told to run. Old is what
// the backup had of it. No count of its work is taken over: a drain begins again.
func (d *decider) adopt(host *fleet.Host, spec *fleet.Spec, h protocol.Holding, old *fleet.Instance) {
	a, serial := h.Assignment, serialOf(h.Assignment.Instance)
	i := &fleet.Instance{
		ID: a.Instance, App: a.App, Resource: a.Resource, Host: host.Name, Serial: serial, Spec: spec.ID,
		GPUs: a.GPUs, Peers: a.Peers, Inputs: a.Inputs, Claim: a.Claim, Round: a.Round, Observed: h.Observed,
		// Only a drain begins a round, and nothing says which hooks it had then.
		QuietSent: a.Round != 0,
	}
	i.Surplus = old.Surplus
	d.Stage(i, earlier(time.UnixMilli(serial).UTC(), d.now))
	d.Start(i, cmp.Or(old.StartedAt, d.now))
	if spec.Kind == manifest.Job {
		d.BeginRun(i)
	} else if old.Ready() || h.Observed.Verdict.Started {
		d.MarkReady(i)
	}
	if old.Offered() || i.Ready() && spec.Routed() {
		i.Offer = fleet.OfferedToAll
	}
	if spec.Stateful() {
		app := d.Apps[i.App]
		if app.Homes == nil {
			app.Homes = map[string][]string{}
		}
		lodge(app.Homes, i.Resource, spec, i.Host)
	}
	if a.Want != protocol.WantRun {
		// Redis may have barred it for good, so no rollback may bring it back.
		i.PriorBar = fleet.BarSet
		d.Retire(i, "", d.now)
	} else if spec.Drain.Leases {
		i.PriorBar = fleet.BarUnknown
	}
	if a.Quiet {
		d.Close(i, d.now)
		d.Quiet(i, d.now)
	}
	if a.Want == protocol.WantStop {
		d.Stop(i, fleet.StopTerms{Patient: a.Patient, Barred: a.Barred}, d.now)
	}
	if old.Retired() && old.Drain.ID > d.Meta.Horizon {
		d.retire(i, old.RetiredBy)
	}
	d.settleClaim(i)
	d.settleRoutes(i)
}

// settlePriorBar notes whether an adopted instance is barred, if Redis can tell.
func (d *decider) settlePriorBar(i *fleet.Instance, leases protocol.Leases) {
	switch {
	case leases.Barred:
		i.PriorBar = fleet.BarSet
	case leases.Unknown == "":
		i.PriorBar = ""
	default:
		return
	}
	d.Put(i)
	d.Put(d.Hosts[i.Host]) // Its watches have changed.
	d.stir(d.Apps[i.App])
}

// settleClaim leaves a remote thing with the newest instance that claims it. An
// older one's host never heard of the handover, and would delete it.
func (d *decider) settleClaim(i *fleet.Instance) {
	holders := slices.DeleteFunc(slices.Clone(d.ResourceOf(i).Instances), func(other *fleet.Instance) bool {
		return other.Claim.Mark == "" || other.Claim.Mark != i.Claim.Mark || other.Claim.Passed
	})
	for _, old := range holders[:max(0, len(holders)-1)] {
		d.handOver(old, "")
	}
}

// settleRoutes gives an adopted instance's routes to its app, unless a host has
// confirmed that the app which has them on record serves them too.
func (d *decider) settleRoutes(i *fleet.Instance) {
	for port := range fleet.Sorted(d.SpecOf(i).Ports) {
		if port.Route == "" || !i.Ready() || i.Retired() {
			continue
		}
		confirmed := func(other *fleet.Instance) bool {
			return !other.Retired() && !d.HostOf(other).Stale && d.SpecOf(other).RoutePort(port.Route) != ""
		}
		if record := d.Routes[port.Route]; record == nil || record.App != i.App && !slices.ContainsFunc(d.Apps[record.App].Instances(), confirmed) {
			d.SetRoute(port.Route, &fleet.Route{Route: port.Route, App: i.App, Resource: i.Resource, Hold: port.RouteHold.Std()})
		}
	}
}

// writeOff forgets an instance that its host no longer has. A host that has no
// record of anything has lost its folder, and gets its instances back. On any
// other, the instance was stopped on purpose.
func (d *decider) writeOff(i *fleet.Instance, blank bool) {
	app := d.Apps[i.App]
	res := app.Resources[i.Resource]
	lost := blank && !i.Retired() && d.Incumbent(i) == nil && res.Spec != "" && d.SpecOf(i).Kind == manifest.Service
	if next := d.Successor(i); lost && (next == nil || next.Serial <= d.Meta.Horizon) {
		d.stageAgain(res, app.Specs[res.Spec], i.Host)
	}
	d.uncordon(i, "it has stopped")
	d.forget(i)
	if d.Meta.Recovering && len(res.Instances) == 0 && d.SpecOf(i).Kind == manifest.Service {
		d.SetSpec(res, nil)
	}
}

// retarget mends what a release staged on a host that was away since the restore,
// in the place of an instance that turns out to be gone.
func (d *decider) retarget(i *fleet.Instance, blank bool) {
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
	d.forget(i)
}
