package planning

import (
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/draft"
	"github.com/drover-fleet/drover/internal/planning/placement"
	"github.com/drover-fleet/drover/internal/planning/rollout"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// Lookups returns what an app's queued release is waiting to be told.
func Lookups(s *fleet.State, app *fleet.App) []placement.Lookup {
	release := app.Releases[app.Queued]
	if release == nil {
		return nil
	}
	return placement.GoalOf(app, release).Lookups(s, app, release.Digests)
}

// PreviewLookups returns the questions whose answers [Preview] wants.
func PreviewLookups(s *fleet.State, m *manifest.Manifest, scope fleet.Scope) []placement.Lookup {
	app, g := previewGoal(s, m, scope)
	return g.Lookups(s, app, nil)
}

// LookedUp is a host's answer to a [Lookup].
type LookedUp struct {
	App, Release, Host, Image string
	// Digest is empty if Error says why there is none.
	Digest, Error string
}

// Apply implements [Input].
func (in LookedUp) Apply(d *draft.Draft) error {
	app := d.Apps[in.App]
	if app == nil || app.Queued != in.Release || app.Releases[in.Release].Digests[in.Image] != "" {
		return nil
	}
	release := app.Releases[in.Release]
	d.Revisit(app)
	if in.Error == "" {
		if release.Digests == nil {
			release.Digests = map[string]string{}
		}
		release.Digests[in.Image] = in.Digest
		d.Put(release)
		return nil
	}
	cause := plain.Clip(in.Error, draft.MaxReason)
	d.EmitAction(release, events.Action{
		Name: "fetch/" + in.Image, Description: "look up " + in.Image + " on " + in.Host, Status: events.ActionFailed, Error: cause,
		StartedAt: release.StartedAt, Details: events.Details{Step: events.StepFetch, Host: in.Host},
	})
	release.Reason = "image " + in.Image + " failed on " + in.Host + ": " + cause
	rollout.End(d, app, release, events.Failed)
	return nil
}
