package planning

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/draft"
	"github.com/drover-fleet/drover/pkg/events"
)

// An app that has been destroyed, or has never had a valid manifest, keeps its
// releases and sequences for a while, so that a late or repeated event is still known.
const (
	emptyAppTime = 30 * 24 * time.Hour
	maxEmptyApps = 100
)

// forgetEmptyApps deletes the records of the empty apps that are past those limits.
// One with volumes on a host keeps the record of where they are, for when it comes back.
func forgetEmptyApps(d *draft.Draft) {
	if d.Meta.Recovering || !slices.ContainsFunc(d.Events(), func(e events.Event) bool { return e.Type == events.TypeReleaseFinished }) {
		return
	}
	type emptyApp struct {
		*fleet.App
		since time.Time
	}
	var all []emptyApp
	for _, app := range d.Apps {
		if since, empty := emptySince(d.State, app); empty {
			all = append(all, emptyApp{app, since})
		}
	}
	slices.SortFunc(all, func(a, b emptyApp) int { return cmp.Or(b.since.Compare(a.since), cmp.Compare(a.Name, b.Name)) })
	for n, app := range all {
		switch {
		case n < maxEmptyApps && d.Now.Sub(app.since) < emptyAppTime:
		case !hasVolumes(app.App):
			d.DeleteApp(app.App)
		case len(app.Releases) > 0:
			d.DeleteHistory(app.App)
			app.Sources = nil
			d.Put(app.App)
		}
	}
}

// emptySince returns when the last release of an app ended, and whether nothing
// else is left of the app.
func emptySince(s *fleet.State, app *fleet.App) (since time.Time, empty bool) {
	if len(app.Resources) > 0 || len(app.Good) > 0 || len(app.Routes) > 0 || app.Copy != nil {
		return since, false
	}
	for _, release := range app.Releases {
		if !release.Status.Ended() || release.Rehearsal != nil && s.Apps[release.Rehearsal.TemporaryApp] != nil {
			return since, false
		}
		if release.EndedAt.After(since) {
			since = release.EndedAt
		}
	}
	return since, true
}

func hasVolumes(app *fleet.App) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(app.Homes)), func(hosts []string) bool { return len(hosts) > 0 })
}
