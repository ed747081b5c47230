package planning

import (
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// Begin asks for a rollback, a restart or a destroy. The caller picks the
// release's id, which makes asking twice harmless.
type Begin struct {
	Release string
	Kind    events.ReleaseKind
	App     string
	Only    []string
	// To is the release that a rollback goes back to. By default it is the previous good one.
	To string
	// TraceParent is the trace context of whoever asks, if they have one.
	TraceParent string
}

func (in Begin) apply(d *decider) error {
	if d.Release(in.Release) != nil {
		return nil
	}
	if d.Meta.Recovering {
		return errRecovering(d.State)
	}
	app, err := found(d.Apps[in.App], "app", in.App, "drover releases")
	if err != nil {
		return err
	}
	release := &fleet.Release{ID: in.Release, Kind: in.Kind, Scope: fleet.Scope{Only: in.Only}, TraceParent: TraceParent(in.TraceParent)}
	revision, err := in.target(app, release)
	if err == nil {
		err = goal{specs: specsOf(app, revision), scope: release.Scope}.checkScope(d.State, app)
	}
	if err != nil {
		return err
	}
	d.open(app, release, revision)
	return nil
}

// target returns the revision that the command leads to.
func (in Begin) target(app *fleet.App, release *fleet.Release) (*fleet.Revision, error) {
	switch in.Kind {
	case events.Destroy:
		return fleet.Revision{App: app.Name}.Sealed(), nil
	case events.Restart:
		return wantedRevision(app)
	case events.Rollback:
		switch running := app.Releases[app.Running]; {
		case running != nil && running.Undoes && running.Phase != fleet.Settling:
			// Until it is done, the last good revision is the one that it is undoing.
			return nil, protocol.Conflict.Errorf("%[2]s is being rolled back already; `drover wait %[1]s` follows that, and `drover cancel %[1]s` ends it", running.ID, app.Name)
		case in.To != "":
			return in.chosenTarget(app, release)
		case app.Astray && len(app.Good) > 0:
			release.Target = app.MadeBy[app.LastGood().ID]
			return app.LastGood(), nil
		case len(app.Good) < 2:
			return nil, protocol.Conflict.Errorf("%s has no earlier good release to go back to", app.Name)
		}
		release.Undoes, release.Target = true, app.MadeBy[app.Good[len(app.Good)-2]]
		return app.Revisions[app.Good[len(app.Good)-2]], nil
	}
	return nil, protocol.Invalid.Errorf("%.80q is not a kind of release that can be asked for", in.Kind)
}

// chosenTarget returns the good revision that the release named by To made.
func (in Begin) chosenTarget(app *fleet.App, release *fleet.Release) (*fleet.Revision, error) {
	var kept []string
	for _, id := range slices.Backward(app.Good) {
		if app.MadeBy[id] == in.To {
			release.Target = in.To
			return app.Revisions[id], nil
		}
		kept = append(kept, app.MadeBy[id])
	}
	kind := protocol.Conflict
	if app.Releases[in.To] == nil {
		kind = protocol.NotFound
	}
	return nil, kind.Errorf("%s has no good release %.80q to go back to; it keeps %s", app.Name, in.To, list(kept))
}

// PreviewRollback returns the plan that a rollback would begin with. It changes nothing.
func PreviewRollback(s *fleet.State, in Begin) (Plan, error) {
	app, err := found(s.Apps[in.App], "app", in.App, "drover releases")
	if err != nil {
		return Plan{}, err
	}
	if s.Meta.Recovering {
		return Plan{}, errRecovering(s)
	}
	release := &fleet.Release{}
	in.Kind = events.Rollback
	revision, err := in.target(app, release)
	if err != nil {
		return Plan{}, err
	}
	view, err := preview(s, app, goal{kind: in.Kind, specs: specsOf(app, revision), scope: fleet.Scope{Only: in.Only}}, nil)
	view.Target = release.Target
	return view, err
}

// wantedRevision returns the app as it is meant to be now.
func wantedRevision(app *fleet.App) (*fleet.Revision, error) {
	if running := app.Releases[app.Running]; running != nil && running.Phase != fleet.Settling {
		return nil, protocol.Conflict.Errorf("release %[1]s of %[2]s is running; `drover wait %[1]s` or `drover cancel %[1]s` first", running.ID, app.Name)
	}
	revision := *app.LastGood()
	revision.Specs = map[string]string{}
	for name, res := range app.Resources {
		if res.Spec != "" {
			revision.Specs[name] = res.Spec
		}
	}
	if len(revision.Specs) == 0 {
		return nil, protocol.Conflict.Errorf("%s has nothing deployed", app.Name)
	}
	return revision.Sealed(), nil
}

// Cancel ends a release. It reverts unpromoted canaries, reopens the instances
// that were making way, and leaves the rest of the fleet where it is.
type Cancel struct {
	Release string
}

func (in Cancel) apply(d *decider) error {
	release, err := d.release(in.Release)
	switch {
	case err != nil:
		return err
	case release.Status == events.Interrupted:
		return nil
	case release.Status.Ended():
		return protocol.Conflict.Errorf("release %s has ended already: %s", release.ID, release.Status)
	case release.Rehearsal != nil:
		return d.cancelRehearsal(release)
	case release.Phase == fleet.Settling:
		return protocol.Conflict.Errorf("release %s has done its work, and is only waiting for old instances to stop", release.ID)
	}
	app := d.Apps[release.App]
	d.interrupt(app, release, "cancelled", nil)
	d.stir(app)
	return nil
}

// These look up what a command names.

func (d *decider) release(id string) (*fleet.Release, error) {
	return found(d.Release(id), "release", id, "drover releases")
}

func (d *decider) instance(id string) (*fleet.Instance, error) {
	return found(d.Instances[id], "instance", id, "drover status")
}

func (d *decider) host(name string) (*fleet.Host, error) {
	return found(d.Hosts[name], "host", name, "drover status")
}

func found[T any](record *T, kind, name, lister string) (*T, error) {
	if record == nil {
		return nil, protocol.NotFound.Errorf("there is no %s %.80q; `%s` lists them", kind, name, lister)
	}
	return record, nil
}
