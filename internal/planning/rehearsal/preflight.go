package rehearsal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/placement"
	"github.com/drover-fleet/drover/internal/planning/rollout"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
)

// preflight checks what the state can tell, and then asks the hosts.
func (r *rehearsal) preflight() {
	earlier := r.app.Releases[r.Resumes]
	switch {
	case earlier != nil && !earlier.Status.Ended():
		r.await("rehearsal " + earlier.ID + " to end")
		return
	case r.temporary.Copy.Survey != 0:
		r.await("the hosts to say that they are ready")
		return
	case earlier != nil:
		r.Passed = slices.Clone(earlier.Rehearsal.Passed)
		r.Copies = slices.DeleteFunc(slices.Clone(earlier.Rehearsal.Copies), func(name string) bool { return gone(r.State, name) })
		r.Put(r.release)
	}
	if problems := slices.Concat(r.checkExpected(), r.checkFleet()); len(problems) > 0 {
		r.finishAction(actPreflight, bounded(problems))
		return
	}
	survey(r.Draft, r.temporary)
}

// bounded joins the first few of some problems.
func bounded(problems []string) string {
	if more := len(problems) - plain.MaxListed; more > 0 {
		problems = append(problems[:plain.MaxListed:plain.MaxListed], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(problems, "; ")
}

func (r *rehearsal) checkExpected() (problems []string) {
	check := func(what, got, want string, matches bool) {
		if want != "" && !matches {
			problems = append(problems, fmt.Sprintf("the %s is %s, and %s was expected", what, cmp.Or(got, "not known"), want))
		}
	}
	source := r.release.Source
	check("fleet", r.Meta.Fleet, r.Expect.Fleet, r.Meta.Fleet == r.Expect.Fleet)
	check("commit", source.Commit, r.Expect.Commit, strings.HasPrefix(source.Commit, r.Expect.Commit))
	check("branch", source.Branch, r.Expect.Branch, source.Branch == r.Expect.Branch)
	return problems
}

// checkFleet says why the copy cannot be placed apart from the real app, or lacks
// a service that it needs.
func (r *rehearsal) checkFleet() []string {
	g := placement.GoalOf(r.temporary, r.deployment)
	if problems := checkApart(g, r.app); len(problems) > 0 {
		return problems
	}
	hosts, err := plannedHosts(r.State, r.temporary)
	if err != nil {
		return []string{err.Error()}
	}
	var problems []string
	for _, host := range hosts {
		if r.Hosts[host].Info.NoChecker && !r.Silent(host) {
			problems = append(problems, "nothing would be checked by "+rollout.CheckerAdvice(host))
		}
	}
	specs := slices.Collect(maps.Values(g.Specs))
	if down := r.Meta.Redis.Down; down != "" && slices.ContainsFunc(specs, func(s *fleet.Spec) bool { return s.Drain.Leases }) {
		problems = append(problems, "Redis is needed for leases, and is down: "+down)
	}
	if !slices.ContainsFunc(specs, func(s *fleet.Spec) bool { return s.Routed() }) {
		return problems
	}
	if len(r.Gateways) == 0 {
		problems = append(problems, "routes need a gateway; start one with `drover serve gateway`")
	}
	for gateway := range fleet.Sorted(r.Gateways) {
		if gateway.State == events.Silent {
			problems = append(problems, "gateway "+gateway.Name+" is silent")
		}
	}
	return problems
}

// plannedHosts returns the hosts that a copy would be deployed on now.
func plannedHosts(s *fleet.State, app *fleet.App) (hosts []string, err error) {
	p, err := placement.NewPlan(s, app, placement.GoalOf(app, app.Releases[app.Copy.Run]))
	for _, roll := range p.Rolls {
		for _, place := range roll.Stage {
			hosts = Include(hosts, place.Host())
		}
	}
	return hosts, err
}

// judgePreflight ends the preflight with the hosts' answers.
func (r *rehearsal) judgePreflight(in Surveyed) {
	var problems []string
	if in.NoReporter {
		problems = append(problems, "the reporter is missing; start it with `drover serve reporter`")
	}
	for _, left := range in.left() {
		problems = append(problems, left.String())
	}
	description := fmt.Sprintf("preflight: services, credentials and free disk on %s of fleet %s", plain.Count(len(in.Answers), "host"), r.Meta.Fleet)
	r.finishAction(description, bounded(problems))
}

// takeBaseline lists the real app. That the hosts have nothing of the copy is
// known from the preflight.
func (r *rehearsal) takeBaseline() {
	r.Baseline = fleet.Tally{Instances: len(r.app.Instances()), Serial: r.Meta.Serial}
	r.TakeInventory(r.app, r.release, events.Baseline)
	r.finishAction(fmt.Sprintf("baseline: %s has %s", r.app.Name, plain.Count(r.Baseline.Instances, "instance")), "")
}
