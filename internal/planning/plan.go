package planning

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A goal is where a release is to take an app.
type goal struct {
	kind  events.ReleaseKind
	specs map[string]*fleet.Spec
	scope fleet.Scope
	// noCordon leaves behind the instances that would need a drain.
	noCordon bool
}

func goalOf(app *fleet.App, release *fleet.Release) goal {
	revision := app.Revisions[release.Goal]
	return goal{kind: release.Kind, specs: specsOf(app, revision), scope: release.Scope, noCordon: !revision.Rollout.Cordon}
}

func specsOf(app *fleet.App, revision *fleet.Revision) map[string]*fleet.Spec {
	specs := make(map[string]*fleet.Spec, len(revision.Specs))
	for name, id := range revision.Specs {
		specs[name] = app.Specs[id]
	}
	return specs
}

// A plan is all that a release will do, as data. Making one changes nothing.
type plan struct {
	diff events.Diff
	// rolls are in dependency order, with removals last.
	rolls   []roll
	leftOut []events.Omission
}

// A roll is a plan's share for one resource.
type roll struct {
	resource string
	// spec is nil when the resource is removed.
	spec *fleet.Spec
	// stage lists the new instances.
	stage []slot
	// keep are the instances that stay, and take on the spec's settings.
	keep []*fleet.Instance
	// surplus go when all else is done.
	surplus []*fleet.Instance
	// abandon have never served, and go at once.
	abandon []*fleet.Instance
}

// A slot is the place of a new instance.
type slot struct {
	host     string
	replaces *fleet.Instance
	// reuse, if not nil, is a draining instance that comes back instead.
	reuse *fleet.Instance
	// resumes, if not nil, is an abandoned instance for which the place was emptied.
	resumes *fleet.Instance
}

// moves reports whether the roll starts or stops anything.
func (r roll) moves() bool { return len(r.stage)+len(r.surplus) > 0 }

// disturbed returns the instances that the roll takes away, but for those that are
// going anyway and those that have failed to start.
func (r roll) disturbed() []*fleet.Instance {
	all := slices.Clone(r.surplus)
	for _, place := range r.stage {
		if old := place.replaces; old != nil && (old.Ready() || !old.Broken()) && (!old.Retired() || old.Yielding()) {
			all = append(all, old)
		}
	}
	return all
}

// within returns the part of the roll that is on these hosts, and whether that
// is all of it.
func (r roll) within(s *fleet.State, hosts []string) (part roll, whole bool) {
	if len(hosts) == 0 {
		return r, true
	}
	outside := func(i *fleet.Instance) bool { return !slices.Contains(hosts, i.Host) }
	part = roll{
		resource: r.resource, spec: r.spec,
		stage: slices.DeleteFunc(slices.Clone(r.stage), func(place slot) bool {
			return !slices.Contains(hosts, place.host) || place.replaces != nil && outside(place.replaces)
		}),
		keep:    slices.DeleteFunc(slices.Clone(r.keep), outside),
		surplus: slices.DeleteFunc(slices.Clone(r.surplus), outside),
	}
	part.abandon = slices.DeleteFunc(slices.Clone(r.abandon), func(i *fleet.Instance) bool {
		// A place on these hosts must not be filled from elsewhere as well.
		return outside(i) && !lapses(s, i) && (s.Vacant(i) || outside(s.Instances[i.Replaces]))
	})
	return part, len(part.stage) == len(r.stage) && len(part.surplus) == len(r.surplus) && len(part.abandon) == len(r.abandon)
}

// makePlan works out how to take app to g, or why that cannot be done.
func makePlan(s *fleet.State, app *fleet.App, g goal) (plan, error) {
	if err := cmp.Or(g.checkScope(s, app), g.checkNeeds(s, app), g.checkHeirs(s, app)); err != nil {
		return plan{}, err
	}
	p := plan{diff: events.Diff{New: []string{}, Changed: []string{}, Removed: []string{}, Unchanged: []string{}}}
	placer := newPlacer(s, app, g)
	for _, name := range g.resources(app) {
		r, spec := app.Resources[name], g.specs[name]
		if r == nil {
			r = &fleet.Resource{App: app.Name, Name: name}
		}
		if g.ignores(app.Specs[r.Spec], spec) {
			p.diff.Unchanged = append(p.diff.Unchanged, name)
			continue
		}
		whole, err := placer.place(r, spec)
		if err != nil && g.covers(name) {
			return plan{}, fmt.Errorf("%s cannot be placed: %w", name, err)
		}
		// Unless this release takes it on, what the running one has under way is halted,
		// and what an ended one has goes on.
		underWay := r.Course != "" && app.Releases[app.Running].Phase != fleet.Settling || len(whole.abandon) > 0
		differs := p.compare(app, r, whole) || err != nil || underWay
		p.admit(s, g, app.Specs[r.Spec], whole, differs)
	}
	if app.Copy == nil {
		p.omitStale(s)
	}
	for _, names := range [][]string{p.diff.New, p.diff.Changed, p.diff.Removed, p.diff.Unchanged} {
		slices.Sort(names)
	}
	return p, nil
}

// admit adds as much of a roll to the plan as the goal's scope allows.
func (p *plan) admit(s *fleet.State, g goal, deployed *fleet.Spec, whole roll, differs bool) {
	omit := func(chosen bool, reason string) {
		p.leftOut = append(p.leftOut, events.Omission{Resource: whole.resource, Reason: reason, Chosen: chosen})
	}
	part, all := whole.within(s, g.scope.Hosts)
	disturbed := part.disturbed()
	// What runs can differ from what was last wanted, after a release that was cut short.
	barred := g.barred(whole.resource, deployed, whole.spec) ||
		slices.ContainsFunc(disturbed, func(i *fleet.Instance) bool { return g.barred(i.Resource, s.SpecOf(i)) })
	switch {
	case !g.covers(whole.resource):
		if differs && g.kind != events.Restart {
			omit(true, "it is not named by --only")
		}
	case barred && (len(disturbed) > 0 || part.spec == nil):
		omit(false, "it is protected; name it with --only to replace or remove it")
	default:
		if !all {
			omit(true, "it has instances on hosts that are not named by --host")
		}
		part, spared := g.spare(s, part)
		p.leftOut = append(p.leftOut, spared...)
		if (!all || len(spared) > 0) && part.spec == nil {
			// The resource lives on, with the instances that are left.
			part.spec = deployed
		}
		p.rolls = append(p.rolls, part)
	}
}

// omitStale names the hosts that have not been recounted since a restore, on which
// any resource may have instances that the plan knows nothing of.
func (p *plan) omitStale(s *fleet.State) {
	var stale []string
	for name, host := range s.Hosts {
		if host.Stale {
			stale = append(stale, name)
		}
	}
	if len(stale) == 0 {
		return
	}
	slices.Sort(stale)
	for _, r := range p.rolls {
		p.leftOut = append(p.leftOut, events.Omission{Resource: r.resource, Reason: "these hosts have not been heard from since the restore: " + list(stale)})
	}
}

// resources returns the goal's resources in dependency order, and then the
// deployed ones that it lacks.
func (g goal) resources(app *fleet.App) []string {
	wanted := make(map[string]manifest.Resource, len(g.specs))
	for name, spec := range g.specs {
		wanted[name] = spec.Resource
	}
	names := manifest.DependencyOrder(wanted)
	for r := range fleet.Sorted(app.Resources) {
		if g.specs[r.Name] == nil && r.Spec != "" {
			names = append(names, r.Name)
		}
	}
	return names
}

func (g goal) covers(resource string) bool {
	return len(g.scope.Only) == 0 || slices.Contains(g.scope.Only, resource)
}

// barred reports whether one of a resource's specs is protected, and the goal does not name it.
func (g goal) barred(resource string, specs ...*fleet.Spec) bool {
	protected := func(spec *fleet.Spec) bool { return spec != nil && spec.Protected }
	return slices.ContainsFunc(specs, protected) && !slices.Contains(g.scope.Only, resource)
}

// frees reports whether a release of app to g decides what becomes of an instance.
func (g goal) frees(s *fleet.State, app *fleet.App, i *fleet.Instance) bool {
	held := g.barred(i.Resource, s.SpecOf(i)) || len(g.scope.Hosts) > 0 && !slices.Contains(g.scope.Hosts, i.Host)
	return i.App == app.Name && g.covers(i.Resource) && !held
}

// ignores reports whether the resource is a job that this kind of release
// leaves alone.
func (g goal) ignores(deployed, wanted *fleet.Spec) bool {
	service := func(spec *fleet.Spec) bool { return spec != nil && spec.Kind != manifest.Job }
	return (g.kind == events.Rollback || g.kind == events.Restart) && !service(deployed) && !service(wanted)
}

func (g goal) checkScope(s *fleet.State, app *fleet.App) error {
	for _, name := range g.scope.Only {
		if g.specs[name] == nil && app.Resources[name] == nil {
			return protocol.NotFound.Errorf("%s has no resource %.80q; it has %s", app.Name, name, list(g.resources(app)))
		}
	}
	for _, name := range g.scope.Hosts {
		if s.Hosts[name] == nil {
			return protocol.NotFound.Errorf("the fleet has no host %.80q; it has %s", name, list(slices.Sorted(maps.Keys(s.Hosts))))
		}
	}
	return nil
}

// failingOf names those of the instances within a scope that are wanted and failing.
// A release that leaves one so does not pass.
func failingOf(s *fleet.State, instances []*fleet.Instance, scope fleet.Scope) (omissions []events.Omission) {
	for _, i := range instances {
		inScope := goal{scope: scope}.covers(i.Resource) && (len(scope.Hosts) == 0 || slices.Contains(scope.Hosts, i.Host))
		if i.Ready() && !i.Retired() && i.Failing() && inScope && !s.Away(i.Host) && s.ResourceOf(i).Spec != "" {
			omissions = append(omissions, events.Omission{
				Resource: i.Resource, Reason: fmt.Sprintf("%s is failing: %s; %s", i, plain.Clip(i.Trouble(), maxFieldBytes), restartAdvice(i)),
			})
		}
	}
	return omissions
}
