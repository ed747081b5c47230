package planning

import (
	"fmt"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
)

// Begin asks for a rollback, a restart or a destroy. The caller picks the
// release's id, which makes asking twice harmless.
type Begin struct {
	Release string
	Kind    events.ReleaseKind
	App     string
	Only    []string
	// TraceParent is the trace context of whoever asks, if they have one.
	TraceParent string
}

func (in Begin) apply(d *decider) error {
	if d.Release(in.Release) != nil {
		return nil
	}
	if d.Meta.Recovering {
		return errRecovering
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
			return nil, fmt.Errorf("%[2]s is being rolled back already; `drover wait %[1]s` follows that, and `drover cancel %[1]s` ends it", running.ID, app.Name)
		case app.Astray && len(app.Good) > 0:
			return app.LastGood(), nil
		case len(app.Good) < 2:
			return nil, fmt.Errorf("%s has no earlier good release to go back to", app.Name)
		}
		release.Undoes = true
		return app.Revisions[app.Good[len(app.Good)-2]], nil
	}
	return nil, fmt.Errorf("%.80q is not a kind of release that can be asked for", in.Kind)
}

// wantedRevision returns the app as it is meant to be now.
func wantedRevision(app *fleet.App) (*fleet.Revision, error) {
	if running := app.Releases[app.Running]; running != nil && running.Phase != fleet.Settling {
		return nil, fmt.Errorf("release %[1]s of %[2]s is running; `drover wait %[1]s` or `drover cancel %[1]s` first", running.ID, app.Name)
	}
	revision := *app.LastGood()
	revision.Specs = map[string]string{}
	for name, res := range app.Resources {
		if res.Spec != "" {
			revision.Specs[name] = res.Spec
		}
	}
	if len(revision.Specs) == 0 {
		return nil, fmt.Errorf("%s has nothing deployed", app.Name)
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
		return fmt.Errorf("release %s has ended already: %s", release.ID, release.Status)
	case release.Rehearsal != nil:
		return d.cancelRehearsal(release)
	case release.Phase == fleet.Settling:
		return fmt.Errorf("release %s has done its work, and is only waiting for old instances to stop", release.ID)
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
		return nil, fmt.Errorf("there is no %s %.80q; `%s` lists them", kind, name, lister)
	}
	return record, nil
}
