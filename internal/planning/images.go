package planning

import (
	"cmp"
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A Lookup is a question for a host: what does this resource's image stand for now?
// A release is not planned until all of its are answered, so that a tag that was
// pushed again is a change, and one digest runs everywhere.
type Lookup struct {
	Host string
	Spec manifest.Resource
}

// Lookups returns what an app's queued release is waiting to be told.
func Lookups(s *fleet.State, app *fleet.App) []Lookup {
	release := app.Releases[app.Queued]
	if release == nil {
		return nil
	}
	return goalOf(app, release).lookups(s, app, release.Digests)
}

// PreviewLookups returns the questions whose answers [Preview] wants.
func PreviewLookups(s *fleet.State, m *manifest.Manifest, scope fleet.Scope) []Lookup {
	app, g := previewGoal(s, m, scope)
	return g.lookups(s, app, nil)
}

// lookups returns one question for each image that has no digest yet.
func (g goal) lookups(s *fleet.State, app *fleet.App, digests map[string]string) []Lookup {
	var all []Lookup
	asked := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(g.specs)) {
		spec := g.specs[name]
		if spec.Driver != manifest.DriverDocker || spec.Digest != "" || digests[spec.Image] != "" || asked[spec.Image] || g.keepsDigest(app, name) {
			continue
		}
		if host := g.witness(s, app, name); host != nil {
			all, asked[spec.Image] = append(all, Lookup{Host: host.Name, Spec: spec.Resource}), true
		}
	}
	return all
}

// witness returns the host to ask about a resource's image, or nil. Its failure
// fails the release, so it should be one that the release needs anyway: a paused
// host may well have its engine stopped.
func (g goal) witness(s *fleet.State, app *fleet.App, resource string) (best *fleet.Host) {
	running := map[string]bool{}
	if res := app.Resources[resource]; res != nil {
		for _, i := range res.Instances {
			running[i.Host] = true
		}
	}
	for host := range fleet.Sorted(s.Hosts) {
		if eligible(host, g.specs[resource]) && !s.Silent(host.Name) && (best == nil || cmp.Or(
			prefer(!host.Held(), !best.Held()),
			prefer(slices.Contains(g.scope.Hosts, host.Name), slices.Contains(g.scope.Hosts, best.Name)),
			prefer(running[host.Name], running[best.Name])) < 0) {
			best = host
		}
	}
	return best
}

// keepsDigest reports whether a resource stays as it is wherever its tag has moved.
func (g goal) keepsDigest(app *fleet.App, name string) bool {
	return !g.covers(name) || g.specs[name].Protected && !slices.Contains(g.scope.Only, name) && deployedDigest(app, name, g.specs[name]) != ""
}

// deployedDigest returns the digest that a resource has, if its image is the same.
func deployedDigest(app *fleet.App, name string, spec *fleet.Spec) string {
	if res := app.Resources[name]; res != nil && res.Spec != "" && app.Specs[res.Spec].Image == spec.Image {
		return app.Specs[res.Spec].Digest
	}
	return ""
}

// pin gives each of the goal's images its digest. One that no host could be asked
// about keeps the digest that it has.
func (g goal) pin(app *fleet.App, digests map[string]string) {
	for name, spec := range g.specs {
		if spec.Driver != manifest.DriverDocker || spec.Digest != "" {
			continue
		}
		pinned := spec.Resource
		if pinned.Digest = deployedDigest(app, name, spec); !g.keepsDigest(app, name) {
			pinned.Digest = cmp.Or(digests[spec.Image], pinned.Digest)
		}
		g.specs[name] = fleet.NewSpec(app.Name, pinned)
	}
}

// pinGoal points a release at the revision in which its images have their digests.
func (d *decider) pinGoal(app *fleet.App, release *fleet.Release) {
	g, revision := goalOf(app, release), *app.Revisions[release.Goal]
	g.pin(app, release.Digests)
	revision.Specs = d.putSpecs(app, g.specs)
	if pinned := revision.Sealed(); pinned.ID != release.Goal {
		d.Put(pinned)
		release.Goal = pinned.ID
	}
	release.Digests = nil
	d.Put(release)
}

// LookedUp is a host's answer to a [Lookup].
type LookedUp struct {
	App, Release, Host, Image string
	// Digest is empty if Error says why there is none.
	Digest, Error string
}

func (in LookedUp) apply(d *decider) error {
	app := d.Apps[in.App]
	if app == nil || app.Queued != in.Release || app.Releases[in.Release].Digests[in.Image] != "" {
		return nil
	}
	release := app.Releases[in.Release]
	d.stir(app)
	if in.Error == "" {
		if release.Digests == nil {
			release.Digests = map[string]string{}
		}
		release.Digests[in.Image] = in.Digest
		d.Put(release)
		return nil
	}
	cause := plain.Clip(in.Error, maxReason)
	d.emitAction(release, events.Action{
		Name: "fetch/" + in.Image, Description: "look up " + in.Image + " on " + in.Host, Status: events.ActionFailed, Error: cause,
		StartedAt: release.StartedAt, Details: events.Details{Step: events.StepFetch, Host: in.Host},
	})
	release.Reason = "image " + in.Image + " failed on " + in.Host + ": " + cause
	d.end(app, release, events.Failed)
	return nil
}
