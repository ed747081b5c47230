package planning

import (
	"fmt"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

const (
	// maxRefused is how many set-aside messages are remembered.
	maxRefused = 10
	// maxSources is how many sources of an app have their last sequence remembered.
	maxSources = 100
)

// Submit is a manifest-changed event.
type Submit struct {
	// App is the app that the event's subject names.
	App   string
	Event events.Event
	Data  events.ManifestChanged
	// Fingerprint identifies the event's data, which tells a repeat from a reused id.
	Fingerprint string
	// Manifest is nil if it could not be read, and then Fault says why.
	Manifest *manifest.Manifest
	Fault    error
}

func (in Submit) apply(d *decider) error {
	if !d.consume(in.Event.Sequence) {
		return nil
	}
	id := events.ReleaseID(in.Event.Source, in.Event.ID)
	if known := d.Release(id); known != nil {
		if known.Fingerprint != "" && known.Fingerprint != in.Fingerprint {
			d.setAside(in.Event.ReceivedOn, in.Event.Sequence, ReusedID(in.Event).Error())
		}
		return nil
	}
	app := d.app(in.App)
	release := &fleet.Release{
		ID: id, Kind: events.Apply, Fingerprint: in.Fingerprint, Source: in.Data.Source, TraceParent: TraceParent(in.Event.TraceParent),
		Scope: fleet.Scope{Only: in.Data.Only, Hosts: in.Data.Hosts},
	}
	if err := in.check(app); err != nil {
		d.register(app, release)
		d.reject(app, release, err.Error())
		return nil
	}
	revision := fleet.Revision{
		App: app.Name, Version: in.Manifest.Version, Specs: d.putSpecs(app, specsFrom(in.Manifest)),
		Rollout: in.Manifest.Rollout, Verify: in.Manifest.Verify,
	}
	d.open(app, release, revision.Sealed())
	if release.Status != events.Rejected {
		in.noteSequence(d, app)
	}
	return nil
}

func (in Submit) check(app *fleet.App) error {
	if in.Fault != nil {
		return in.Fault
	}
	if in.Manifest.App != in.App {
		return fmt.Errorf("the manifest is for app %s, and the event's subject is for %s", in.Manifest.App, in.App)
	}
	for _, name := range manifest.DependencyOrder(in.Manifest.Resources) {
		if path := in.Manifest.Resources[name].Artifact.Path; path != "" {
			return fmt.Errorf("the artifact of %s is the local path %.200q, which only `drover apply` can upload; in an event, give {url, sha256}", name, path)
		}
		if r := in.Manifest.Resources[name]; r.Script != nil && r.Artifact.SHA256 == "" {
			return fmt.Errorf("the scripts of %s are local files, which only `drover apply` can upload; in an event, give an artifact that holds them", name)
		}
	}
	sequence, at := in.Data.Source.Sequence, slices.IndexFunc(app.Sources, in.from)
	if at >= 0 && sequence != nil && *sequence < app.Sources[at].Sequence && !in.Data.ResetSequence {
		return fmt.Errorf("its source sequence is %d, and %d has been accepted already; `drover apply --reset-sequence` starts again from a lower one", *sequence, app.Sources[at].Sequence)
	}
	return nil
}

func (in Submit) from(source fleet.Source) bool { return source.Name == in.Event.Source }

func (in Submit) noteSequence(d *decider, app *fleet.App) {
	sequence := in.Data.Source.Sequence
	if sequence != nil || in.Data.ResetSequence {
		app.Sources = slices.DeleteFunc(app.Sources, in.from)
	}
	if sequence != nil {
		app.Sources = push(app.Sources, fleet.Source{Name: in.Event.Source, Sequence: *sequence}, maxSources)
	}
	d.Put(app)
}

// putSpecs stores the specs that are new, and returns the id of each.
func (d *decider) putSpecs(app *fleet.App, specs map[string]*fleet.Spec) map[string]string {
	ids := make(map[string]string, len(specs))
	for name, spec := range specs {
		if ids[name] = spec.ID; app.Specs[spec.ID] == nil {
			d.Put(spec)
		}
	}
	return ids
}

func specsFrom(m *manifest.Manifest) map[string]*fleet.Spec {
	specs := make(map[string]*fleet.Spec, len(m.Resources))
	for name, resource := range m.Resources {
		specs[name] = fleet.NewSpec(m.App, resource)
	}
	return specs
}

// app returns the named app, which it makes if need be.
func (d *decider) app(name string) *fleet.App {
	if d.Apps[name] == nil {
		d.Put(&fleet.App{Name: name})
	}
	return d.Apps[name]
}

// consume moves the cursor to a message, and reports whether the message is new.
func (d *decider) consume(sequence uint64) bool {
	if sequence <= d.Meta.Cursor {
		return false
	}
	d.Meta.Cursor = sequence
	d.Put(d.Meta)
	return true
}

// SetAside is a message on a manifest subject that is not a manifest-changed event.
type SetAside events.MessageRefused

func (in SetAside) apply(d *decider) error {
	if d.consume(in.Sequence) {
		d.setAside(in.Subject, in.Sequence, in.Reason)
	}
	return nil
}

func (d *decider) setAside(subject string, sequence uint64, reason string) {
	refused := events.MessageRefused{Subject: plain.Clip(subject, 200), Sequence: sequence, Reason: plain.Clip(reason, 500)}
	d.Meta.Refused = push(d.Meta.Refused, fleet.Refusal{MessageRefused: refused, At: d.now}, maxRefused)
	d.emit(nil, refused)
}

// ReusedID refuses an event that has the source and id of an earlier one, and other data.
func ReusedID(e events.Event) error {
	return protocol.Conflict.Errorf("the id %.80q from %.80q already asked for release %s, with other data; give each manifest an id of its own",
		e.ID, e.Source, events.ReleaseID(e.Source, e.ID))
}
