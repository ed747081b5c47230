package placement

import (
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// These keep a diff within one message.
const (
	maxFieldChanges = 500
	maxFieldBytes   = 200
)

// compare files a resource in the plan's diff, and reports whether it differs
// from what is deployed.
func (p *Plan) compare(app *fleet.App, r *fleet.Resource, whole Roll) bool {
	was := deployedSpec(app, r, whole.Spec)
	switch {
	case whole.Spec == nil:
		p.Diff.Removed = append(p.Diff.Removed, r.Name)
		return true
	case was == nil:
		p.Diff.New = append(p.Diff.New, r.Name)
		return true
	}
	changes := manifest.Compare(was.Resource, whole.Spec.Resource)
	if len(changes) == 0 && !whole.Moves() {
		p.Diff.Unchanged = append(p.Diff.Unchanged, r.Name)
		return false
	}
	p.Diff.Changed = append(p.Diff.Changed, r.Name)
	for _, c := range changes[:min(len(changes), maxFieldChanges-len(p.Diff.Fields))] {
		p.Diff.Fields = append(p.Diff.Fields, events.FieldChange{
			Resource: r.Name, Field: plain.Clip(c.Field, maxFieldBytes), Restarts: c.Restarts,
			From: plain.Clip(c.From, maxFieldBytes), To: plain.Clip(c.To, maxFieldBytes),
		})
	}
	return true
}

// deployedSpec returns the spec to compare a wanted one with: that of a running
// instance with another config if there is one, or else the last one asked for.
func deployedSpec(app *fleet.App, r *fleet.Resource, wanted *fleet.Spec) *fleet.Spec {
	for _, i := range r.Instances {
		spec := app.Specs[i.Spec]
		if wanted != nil && spec.Kind == manifest.Service && !i.Staged() && !i.Retired() && spec.Hash != wanted.Hash {
			return spec
		}
	}
	return app.Specs[r.Spec]
}
