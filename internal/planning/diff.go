package planning

import (
	"fmt"
	"slices"
	"strings"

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
func (p *plan) compare(app *fleet.App, r *fleet.Resource, whole roll) bool {
	was := deployedSpec(app, r, whole.spec)
	switch {
	case whole.spec == nil:
		p.diff.Removed = append(p.diff.Removed, r.Name)
		return true
	case was == nil:
		p.diff.New = append(p.diff.New, r.Name)
		return true
	}
	changes := manifest.Compare(was.Resource, whole.spec.Resource)
	if len(changes) == 0 && !whole.moves() {
		p.diff.Unchanged = append(p.diff.Unchanged, r.Name)
		return false
	}
	p.diff.Changed = append(p.diff.Changed, r.Name)
	for _, c := range changes[:min(len(changes), maxFieldChanges-len(p.diff.Fields))] {
		p.diff.Fields = append(p.diff.Fields, events.FieldChange{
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

// list joins names for a message, and counts those past the first few.
func list(names []string) string {
	const shown = 8
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > shown:
		names = append(slices.Clone(names[:shown]), fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(names, ", ")
}
