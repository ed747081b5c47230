package planning

import (
	"cmp"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
)

// open stores a new release and tries to launch it.
func (d *decider) open(app *fleet.App, release *fleet.Release, revision *fleet.Revision) {
	d.Put(revision)
	release.Goal, release.Version = revision.ID, revision.Version
	d.register(app, release)
	d.launch(app, release)
	d.stir(app)
}

// register stores a release as pending.
func (d *decider) register(app *fleet.App, release *fleet.Release) {
	release.App, release.Serial, release.Cursor = app.Name, d.NextSerial(d.now), d.Meta.Cursor
	release.Status, release.StartedAt = events.Pending, d.now
	d.Put(release)
}

// launch plans a pending release and makes it the running one, or rejects it.
// Until there is a host, and its images have been looked up, it is queued.
func (d *decider) launch(app *fleet.App, release *fleet.Release) {
	if c := app.Copy; c != nil && release.Rehearses == "" {
		d.reject(app, release, app.Name+" belongs to rehearsal "+c.Run+", which removes it; `drover cancel "+c.Run+"` does so now")
		return
	}
	if waits := d.prerequisites(app, release); len(waits) > 0 {
		d.queue(app, release)
		if !slices.Equal(waits, release.WaitingFor) {
			d.announce(release, waits...)
		}
		return
	}
	d.pinGoal(app, release)
	p, err := makePlan(d.State, app, goalOf(app, release))
	if err != nil {
		d.reject(app, release, err.Error())
		return
	}
	d.queue(app, release)
	app.Queued = ""
	d.noteServing(app)
	overtaken := d.overtake(app, release, p)
	release.Status, release.Phase, release.LeftOut = events.Running, fleet.Fetching, boundOmissions(p.leftOut)
	d.announce(release)
	d.emit(release, events.PlanCreated{App: app.Name, Diff: p.diff})
	d.takeInventory(app, release, events.Baseline)
	app.CordonTTL = cmp.Or(app.Revisions[release.Goal].Rollout.CordonTTL.Std(), app.CordonTTL)
	for _, roll := range p.rolls {
		if !d.concerns(app, roll) {
			continue
		}
		d.enact(app, release, roll, fleet.Forward)
		// What the older release was still watching, this one now answers for.
		for _, i := range roll.keep {
			if overtaken != nil && i.Release == overtaken.ID && i.Trouble() == "" {
				i.Release = release.ID
				d.Put(i)
			}
		}
		app.Astray = true
	}
	d.Put(app)
}

// noteServing gives each resource that has no last good spec that of its oldest
// instance in service, for a failure to go back to.
func (d *decider) noteServing(app *fleet.App) {
	for res := range fleet.Sorted(app.Resources) {
		at := slices.IndexFunc(res.Instances, func(i *fleet.Instance) bool { return i.Ready() && (!i.Retired() || i.WouldReturn()) })
		if at >= 0 && res.Spec != "" && app.LastGood().Specs[res.Name] == "" {
			res.Fallback = res.Instances[at].Spec
			d.Put(res)
		}
	}
}

// prerequisites says what a release has to wait for before it can be planned.
func (d *decider) prerequisites(app *fleet.App, release *fleet.Release) (waits []string) {
	if d.Meta.Recovering {
		return []string{"the hosts to say what they run, since " + cmp.Or(d.Meta.RecoveryCause, "the fleet has been restored from a backup")}
	}
	if len(d.Hosts) == 0 {
		return []string{"a host; start one with `drover serve provisioner healthcheck --host NAME`"}
	}
	lookups := goalOf(app, release).lookups(d.State, app, release.Digests)
	for _, lookup := range lookups[:min(len(lookups), maxWaits)] {
		waits = append(waits, lookup.Host+" to look up "+lookup.Spec.Image)
	}
	return waits
}

// queue makes release the next of its app, in the place of any other.
func (d *decider) queue(app *fleet.App, release *fleet.Release) {
	if app.Queued == release.ID {
		return
	}
	if older := app.Releases[app.Queued]; older != nil {
		d.interrupt(app, older, "overtaken by "+release.ID, nil)
	}
	app.Queued = release.ID
	d.Put(app)
}

// lapses reports whether the running release has yet to begin an instance. It goes
// when that release is overtaken, on any host, so as not to roll with nobody watching.
func lapses(s *fleet.State, i *fleet.Instance) bool {
	app := s.Apps[i.App]
	running := app.Releases[app.Running]
	return i.Staged() && !i.Admitted() && running != nil && running.ID == i.Release && running.Phase != fleet.Settling
}

// concerns reports whether a roll has anything to do, or to undo on a failure.
func (d *decider) concerns(app *fleet.App, r roll) bool {
	res := app.Resources[r.resource]
	if res == nil || r.spec == nil || r.moves() || len(r.abandon) > 0 {
		return true
	}
	return res.Spec != r.spec.ID || app.LastGood().Specs[res.Name] != r.spec.ID ||
		slices.ContainsFunc(r.keep, func(i *fleet.Instance) bool { return i.Spec != r.spec.ID || !i.Ready() || i.Canary })
}

// overtake makes release the running one, and returns the one that it ended.
// The resources in its plan are left as they are, for it to go on from.
func (d *decider) overtake(app *fleet.App, release *fleet.Release, p plan) *fleet.Release {
	older := app.Releases[app.Running]
	switch {
	case older == nil:
	case older.Phase == fleet.Settling:
		d.finish(app, older)
		older = nil
	default:
		inherited := map[string]bool{}
		for _, roll := range p.rolls {
			inherited[roll.resource] = true
		}
		if older.Undoes && older.Reason == "" {
			d.bequeath(app, older, inherited)
		}
		d.interrupt(app, older, "overtaken by "+release.ID, inherited)
	}
	app.Running = release.ID
	d.Put(app)
	return older
}

// interrupt ends a release and halts its resources, but for the inherited ones.
func (d *decider) interrupt(app *fleet.App, release *fleet.Release, reason string, inherited map[string]bool) {
	for res := range fleet.Sorted(app.Resources) {
		if app.Running == release.ID && res.Course != "" && !inherited[res.Name] {
			d.halt(res, release)
		}
	}
	if release.Reason != "" {
		reason += ", after " + release.Reason
	}
	release.Reason, release.RolledBack = reason, false
	d.end(app, release, events.Interrupted)
}

// reject ends a release that has changed nothing.
func (d *decider) reject(app *fleet.App, release *fleet.Release, reason string) {
	release.Reason = reason
	d.announce(release)
	d.end(app, release, events.Rejected)
}

// enact stages a roll's new instances and marks its old ones.
func (d *decider) enact(app *fleet.App, release *fleet.Release, r roll, course fleet.Course) {
	res := app.Resources[r.resource]
	if res == nil {
		res = &fleet.Resource{App: app.Name, Name: r.resource}
	}
	if res.Course = course; r.spec != nil {
		d.SetSpec(res, r.spec)
	} else {
		res.Course = fleet.Removing
		d.Put(res)
	}
	if course == fleet.Forward {
		res.Gate = gateFor(d.State, r, release.Kind)
	}
	d.mend(res, r.spec)
	for _, i := range r.abandon {
		d.retire(i, release.ID)
	}
	for _, i := range r.keep {
		d.carry(i, r.spec, release)
		i.Canary = i.Canary && res.Gate != nil
	}
	for _, place := range r.stage {
		d.fill(res, r.spec, place, release)
	}
	for _, i := range r.surplus {
		if i.Yielding() {
			d.retire(i, release.ID)
		} else {
			i.Surplus = true
			d.Put(i)
		}
	}
}

// fill gives a slot its instance.
func (d *decider) fill(res *fleet.Resource, spec *fleet.Spec, place slot, release *fleet.Release) {
	replaces := ""
	if place.replaces != nil {
		replaces = place.replaces.ID
	} else if old := holder(d.State, res.Name, spec, place.host, nil); old != nil {
		// The place is not empty, and giving this instance up would delete the thing in it.
		replaces = old.ID
	} else if place.resumes != nil {
		replaces = place.resumes.Replaces
	}
	if d.Silent(place.host) {
		d.noteSilent(res.App, d.Hosts[place.host])
	}
	if place.reuse != nil {
		d.reuse(place.reuse, spec, replaces, release.ID)
		return
	}
	i := d.stage(res, spec, place.host, replaces, release.ID)
	if old, was := place.replaces, place.resumes; old != nil && old.Yielding() || was != nil && was.Admitted() && (was.Purpose != fleet.Refill || !d.Hosts[was.Host].Held()) {
		// It takes over a swap that is under way, with its place in the batch.
		d.Admit(i)
	}
}

// carry keeps an instance through a release, under the settings of spec.
func (d *decider) carry(i *fleet.Instance, spec *fleet.Spec, release *fleet.Release) {
	if !i.Ready() {
		i.Release = release.ID
	} else if i.Trial != "" || d.SpecOf(i).ChecksDigest != spec.ChecksDigest {
		i.Trial, i.TrialSince = release.ID, d.now
	}
	if i.Yielding() {
		d.recall(i)
	}
	d.reprieve(i)
	i.Spec = spec.ID
	d.Put(i)
}
