package planning

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// listenTime is how long a recovery waits for hosts and gateways that are newer
// than the backup. One that is connected calls every second.
const listenTime = 5 * time.Second

// clockMargin is how far the clock may be behind that of the planner which was lost,
// with no id or term used twice.
const clockMargin = 24 * time.Hour

// Restore says that the state has come from a backup, so that nothing in it can
// be acted on. The fleet stands still while each host is asked for a [Recount],
// and then goes on from what really runs.
type Restore struct {
	// LastEvent is the last sequence of the event stream. A manifest that waited
	// there may have been released and replaced since, so it is passed over.
	LastEvent uint64
	// Cause says what happened to the state, as in "the stored state was damaged".
	// It is empty for a backup that an operator restored.
	Cause string
	// Gap, if not zero, holds serials of the history that was lost. A takeover has
	// moved the state's own serial past them.
	Gap fleet.Gap
}

func (in Restore) apply(d *decider) error {
	d.Meta.Recovering, d.Meta.RestoredAt, d.Meta.QuorumSince = true, d.now, never
	d.Meta.RecoveryCause, d.Meta.Gaps = in.Cause, nil
	d.Meta.Horizon, d.Meta.Cursor, d.Meta.Closing = d.Meta.Serial, in.LastEvent, nil
	if in.Gap != (fleet.Gap{}) {
		d.Meta.Horizon = in.Gap.After
	}
	d.Meta.Serial = max(d.Meta.Serial, d.now.Add(clockMargin).UnixMilli())
	d.Put(d.Meta)
	for host := range fleet.Sorted(d.Hosts) {
		host.Stale, host.Leaving = true, false
		d.Put(host)
	}
	for app := range fleet.Sorted(d.Apps) {
		for _, i := range app.Instances() {
			if i.Staged() && i.Purpose != fleet.Refill {
				d.forget(i)
			} else {
				if i.Canary, i.Trial = false, ""; i.Yielding() {
					d.retire(i, i.RetiredBy)
				}
				d.Put(i)
			}
		}
		for _, release := range app.History() {
			switch {
			case release.Status.Ended(), release.Rehearses != "":
			case release.Rehearsal != nil:
				_ = d.cancelRehearsal(release) // It refuses only if it is cleaning up already.
			default:
				release.Reason, release.RolledBack = cmp.Or(in.Cause, "the fleet was restored from a backup that was made")+" before it ended", false
				d.end(app, release, events.Interrupted)
			}
		}
	}
	return nil
}

// standStill is all that is done for an app during a recovery: a hold closes its instances.
func (d *decider) standStill(app *fleet.App) {
	for _, i := range app.Instances() {
		if d.HostOf(i).Held() && !i.Staged() && d.SpecOf(i).Kind == manifest.Service {
			d.Close(i, d.now)
		}
	}
}

// endRecovery lets a restored fleet move again once at least half of its hosts
// have been recounted and the rest are silent. It returns when to try again, or
// zero if only an input can help.
func (d *decider) endRecovery() time.Time {
	if !d.Meta.Recovering || d.Meta.QuorumSince.IsZero() {
		return never
	}
	if due := d.Meta.QuorumSince.Add(listenTime); d.now.Before(due) {
		return due
	}
	for _, host := range d.Hosts {
		if host.Stale && host.State == events.Online {
			return never
		}
	}
	d.Meta.Recovering = false
	d.Put(d.Meta)
	for app := range fleet.Sorted(d.Apps) {
		if app.Copy == nil {
			d.takeStock(app)
		} else {
			d.discard(app)
		}
	}
	for i := range fleet.Sorted(d.Instances) {
		if i.Drain != nil {
			d.AwaitGateways(i)
		}
	}
	d.stirAll()
	return never
}

// takeStock makes what an app runs into what is wanted of it, and its last good
// revision, so that a failure never takes it back to the backup's.
func (d *decider) takeStock(app *fleet.App) {
	midJob := slices.ContainsFunc(app.Instances(), func(i *fleet.Instance) bool { return d.SpecOf(i).Kind == manifest.Job })
	was := app.LastGood()
	next := *was
	if next.Specs = map[string]string{}; was.ID == "" {
		next.Rollout = manifest.AppRollout{OnFailure: manifest.Rollback, Cordon: true, CordonTTL: manifest.Duration(app.CordonTTL)}
	}
	for res := range fleet.Sorted(app.Resources) {
		for _, i := range slices.Clone(res.Instances) {
			// What had yet to start may have been waiting for that job.
			if i.Staged() && i.Purpose != fleet.Refill && midJob {
				d.forget(i)
			}
		}
		d.SetSpec(res, app.Specs[cmp.Or(d.prevailing(res), res.Spec)])
		d.refill(res)
		switch spec := app.Specs[res.Spec]; {
		case spec == nil:
		case d.proven(res) || spec.Kind == manifest.Service && !midJob && len(res.Instances) > 0:
			if next.Specs[res.Name] = spec.ID; was.Specs[res.Name] != spec.ID {
				next.Version = spec.Version
			}
		case was.Specs[res.Name] != "":
			next.Specs[res.Name] = was.Specs[res.Name]
		}
	}
	switch revision := next.Sealed(); {
	case len(next.Specs) == 0:
		app.Good = nil
	case !maps.Equal(next.Specs, was.Specs):
		d.Put(revision)
		app.Good = push(app.Good, revision.ID, maxGood)
	}
	app.Astray = false
	d.Put(app)
	d.prune(app)
}

// discard has a rehearsal's copy removed, however far the backup says that had come.
func (d *decider) discard(app *fleet.App) {
	d.doom(app)
	app.Copy.Stage, app.Copy.Survey = fleet.Stopping, 0
	d.Put(app)
	for res := range fleet.Sorted(app.Resources) {
		d.SetSpec(res, nil)
	}
}

// prevailing returns the spec that most of a resource's instances have, or "".
// Those that have served count before any other, and a tie goes to the older, so
// that a canary does not win.
func (d *decider) prevailing(res *fleet.Resource) (spec string) {
	voters := slices.DeleteFunc(slices.Clone(res.Instances), func(i *fleet.Instance) bool { return i.Retired() || d.HostOf(i).Stale })
	if slices.ContainsFunc(voters, func(i *fleet.Instance) bool { return i.Ready() }) {
		voters = slices.DeleteFunc(voters, (*fleet.Instance).Pending)
	}
	// A release that reached only some hosts was made the last good one all the same.
	if good := d.Apps[res.App].LastGood().Specs[res.Name]; len(voters) > 0 && voters[len(voters)-1].Spec == good {
		return good
	}
	votes := map[string]int{}
	for _, i := range voters {
		votes[i.Spec]++
	}
	for _, i := range voters {
		if votes[i.Spec] > votes[spec] {
			spec = i.Spec
		}
	}
	return spec
}

// refill stages a resource's staged instances again with the spec that is now
// wanted, as far as it has empty places for them.
func (d *decider) refill(res *fleet.Resource) {
	var hosts []string
	held, total := map[string]bool{}, 0
	for _, i := range slices.Clone(res.Instances) {
		switch {
		case i.Staged() && !d.HostOf(i).Stale:
			hosts = append(hosts, i.Host)
			d.forget(i)
		case !i.Retired():
			held[i.Host], total = true, total+1
		}
	}
	spec := d.Apps[res.App].Specs[res.Spec]
	for _, host := range hosts {
		replicas := d.Apps[res.App].Replicas(res.Name, spec)
		vacant := total < replicas.Count || replicas.Each && !held[host]
		taken := held[host] && len(written(spec))+len(spec.FixedPorts()) > 0
		if vacant && !taken && eligible(d.Hosts[host], spec) {
			d.stageAgain(res, spec, host)
			held[host], total = true, total+1
		}
	}
}

// stageAgain gives a place back its instance, under a new id.
func (d *decider) stageAgain(res *fleet.Resource, spec *fleet.Spec, host string) {
	i := d.stage(res, spec, host, "", "")
	i.Purpose = fleet.Refill
	d.Admit(i)
	for _, old := range res.Instances {
		if old.Host == host && old.Retired() && d.Successor(old) == nil {
			i.Replaces = old.ID
			return
		}
	}
}

func recoveryCause(s *fleet.State) string {
	if cause := s.Meta.RecoveryCause; cause != "" {
		return "the fleet is recovering since " + cause
	}
	return "the fleet has been restored from a backup"
}

func errRecovering(s *fleet.State) error {
	return protocol.Conflict.Errorf("%s, and its hosts have yet to say what they run; `drover status` names them", recoveryCause(s))
}
