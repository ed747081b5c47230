package planning

import (
	"cmp"
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

const (
	// maxGood is how many good revisions an app keeps, the present one included.
	maxGood = 6
	// maxReleases is how many releases an app keeps.
	maxReleases = 100
)

// push appends an item, and drops the oldest of those that are past limit.
func push[T any](items []T, item T, limit int) []T {
	return append(items[max(0, len(items)+1-limit):], item)
}

// remember makes what a release achieved the app's last good revision, and
// reports whether that is a new one.
func (d *decider) remember(app *fleet.App, release *fleet.Release) bool {
	was, next := app.LastGood(), *app.Revisions[release.Goal]
	if release.Kind == events.Restart || release.Kind == events.Destroy {
		next = *was
	}
	next.Specs = map[string]string{}
	maps.Copy(next.Specs, was.Specs)
	for name, res := range app.Resources {
		switch {
		case res.Course == fleet.Removing && res.Spec == "":
			delete(next.Specs, name)
		case res.Course == fleet.Forward && d.proven(res):
			next.Specs[name] = res.Spec
		}
	}
	if release.Reason != "" && maps.Equal(next.Specs, was.Specs) {
		return false
	}
	return d.makeGood(app, release, next) != was.ID
}

// bequeath makes what a rollback was going back to the last good config of the
// resources that a newer release takes over, so that a failure of that release
// does not bring back what was being undone.
func (d *decider) bequeath(app *fleet.App, rollback *fleet.Release, inherited map[string]bool) {
	was, next := app.LastGood(), *app.Revisions[rollback.Goal]
	next.Specs = maps.Clone(was.Specs)
	for name, res := range app.Resources {
		switch {
		case !inherited[name]:
		case res.Course == fleet.Removing:
			delete(next.Specs, name)
		case res.Course == fleet.Forward:
			next.Specs[name] = res.Spec
		}
	}
	if !maps.Equal(next.Specs, was.Specs) {
		d.makeGood(app, rollback, next)
	}
}

// makeGood puts a release's outcome on the stack of good revisions, in the place
// of any that it undoes, and returns its id.
func (d *decider) makeGood(app *fleet.App, release *fleet.Release, next fleet.Revision) string {
	if release.Undoes && release.Reason == "" {
		app.Good = app.Good[:len(app.Good)-1]
		// Jobs were left alone, so this may differ from the revision that it stands for.
		if maps.Equal(services(app, &next), services(app, app.LastGood())) {
			app.Good = app.Good[:len(app.Good)-1]
		}
	}
	revision := next.Sealed()
	switch {
	case len(revision.Specs) == 0 && release.Kind == events.Destroy:
		app.Good = nil
	case len(revision.Specs) > 0 && revision.ID != app.LastGood().ID:
		d.Put(revision)
		app.Good = push(app.Good, revision.ID, maxGood)
		if app.MadeBy == nil {
			app.MadeBy = map[string]string{}
		}
		app.MadeBy[revision.ID] = cmp.Or(release.Target, release.ID)
	}
	maps.DeleteFunc(app.MadeBy, func(id, _ string) bool { return !slices.Contains(app.Good, id) })
	d.Put(app)
	return revision.ID
}

// services returns a revision's spec ids, but for those of its jobs.
func services(app *fleet.App, revision *fleet.Revision) map[string]string {
	specs := maps.Clone(revision.Specs)
	maps.DeleteFunc(specs, func(_, id string) bool { return app.Specs[id].Kind == manifest.Job })
	return specs
}

// proven reports whether a resource's wanted spec has been seen to work, or had
// nothing to prove.
func (d *decider) proven(res *fleet.Resource) bool {
	spec := d.Apps[res.App].Specs[res.Spec]
	if spec.Kind == manifest.Job {
		return res.Succeeded(spec.Hash)
	}
	return d.Apps[res.App].Replicas(res.Name, spec) == manifest.Replicas{} || slices.ContainsFunc(res.Instances, func(i *fleet.Instance) bool {
		return i.Ready() && d.SpecOf(i).Hash == spec.Hash
	})
}

// unproven reports whether the running release wants a spec that has not been seen to work.
func (d *decider) unproven(app *fleet.App) bool {
	for _, res := range app.Resources {
		if res.Course == fleet.Forward && !d.proven(res) {
			return true
		}
	}
	return false
}

// prune deletes an app's oldest releases, and the revisions and specs that
// nothing refers to.
func (d *decider) prune(app *fleet.App) {
	revisions, specs := slices.Clone(app.Good), map[string]bool{}
	history := app.History()
	for n, release := range history {
		if !release.Status.Ended() {
			revisions = append(revisions, release.Goal)
		} else if n < len(history)-maxReleases && release.Rehearses == "" {
			d.Delete(release)
		}
	}
	for _, revision := range app.Revisions {
		if !slices.Contains(revisions, revision.ID) {
			d.Delete(revision)
			continue
		}
		for _, id := range revision.Specs {
			specs[id] = true
		}
	}
	for _, res := range app.Resources {
		if res.Fallback != "" && app.LastGood().Specs[res.Name] != "" {
			res.Fallback = ""
			d.Put(res)
		}
		specs[res.Spec], specs[res.Fallback] = true, true
		for _, i := range res.Instances {
			specs[i.Spec] = true
		}
	}
	for _, spec := range app.Specs {
		if !specs[spec.ID] {
			d.Delete(spec)
		}
	}
}
