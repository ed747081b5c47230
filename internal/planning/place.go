package planning

import (
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A placer gives the resources of one plan their hosts.
type placer struct {
	*fleet.State
	app   *fleet.App
	goal  goal
	hosts []*fleet.Host
	// load counts each host's instances, those that the plan adds included.
	load  map[string]int
	ports portClaims
	room  ledger
	// planned holds a host of each resource that has been placed, for its peers.
	planned map[string]string
	// homes is the app's, with those that the plan adds.
	homes map[string][]string
}

func newPlacer(s *fleet.State, app *fleet.App, g goal) *placer {
	p := &placer{State: s, app: app, goal: g, hosts: slices.Collect(fleet.Sorted(s.Hosts)), load: map[string]int{}}
	for _, host := range p.hosts {
		p.load[host.Name] = len(host.Instances)
	}
	p.ports, p.room, p.planned = claimPorts(s, app, g), newLedger(s, app, g), map[string]string{}
	p.homes = map[string][]string{}
	maps.Copy(p.homes, app.Homes)
	return p
}

func eligible(host *fleet.Host, spec *fleet.Spec) bool {
	return !host.Leaving && slices.Contains(host.Info.Drivers, spec.Driver) && spec.Hosts.Match(host.Name, host.Info.Labels)
}

// place returns the roll that takes r to spec, which is nil for a removal.
func (p *placer) place(r *fleet.Resource, spec *fleet.Spec) (roll, error) {
	result := roll{resource: r.Name, spec: spec}
	members := p.members(r, &result)
	if spec == nil || spec.Kind == manifest.Job {
		result.surplus = members
		return result, p.placeJob(r, &result)
	}

	spread := p.newSpread(r, spec)
	count := spread.replicas.Count
	if spread.replicas.Each {
		count = len(spread.hosts) + len(spread.taken)
	}
	stay, leave := spread.choose(members, count)
	if err := spread.checkHomes(r.Name, leave, count-len(stay)); err != nil {
		return result, err
	}
	for _, i := range stay {
		p.plan(r, spec, i.Host)
		if p.current(i, spec) {
			result.keep = append(result.keep, i)
		} else {
			result.stage = append(result.stage, slot{host: i.Host, replaces: i})
		}
	}
	// A new instance takes the place of one that has to move. Under stop-first
	// it also waits for one that is still on its way out.
	vacating := leave
	if spec.Rollout.Order == manifest.StopFirst {
		vacating = append(slices.Clone(leave), p.outgoing(r, result)...)
	}
	var added []slot
	for n := range count - len(stay) {
		var next slot
		if n < len(vacating) {
			next.replaces = vacating[n]
		}
		if next.host = spread.next(next.replaces); next.host == "" {
			return result, spread.shortage(count)
		}
		p.plan(r, spec, next.host)
		added = append(added, next)
	}
	p.resume(added, result.abandon)
	// Unpromoted canaries go first, and then empty places before those that serve.
	result.stage = append(added, result.stage...)
	slices.SortStableFunc(result.stage, func(a, b slot) int {
		return prefer(a.replaces != nil && a.replaces.Canary, b.replaces != nil && b.replaces.Canary)
	})
	if p.goal.kind == events.Rollback {
		p.reclaim(r, &result)
	}
	result.surplus = leave[min(len(leave), count-len(stay)):]
	if len(spread.hosts) == 0 && spread.replicas.Each {
		return result, spread.shortage(count)
	}
	return result, nil
}

// resume hands the places that abandoned swaps have emptied on to new slots, so that
// they still count against the batch.
func (p *placer) resume(added []slot, abandon []*fleet.Instance) {
	emptied := slices.DeleteFunc(slices.Clone(abandon), func(i *fleet.Instance) bool { return i.Replaces == "" || !p.Vacant(i) })
	for n, place := range added {
		if at := slices.IndexFunc(emptied, func(i *fleet.Instance) bool { return place.replaces == nil || place.replaces.ID == i.Replaces }); at >= 0 {
			added[n].resumes = emptied[at]
			emptied = slices.Delete(emptied, at, at+1)
		}
	}
}

// plan notes where a resource will be, if the release is going to take it there.
func (p *placer) plan(r *fleet.Resource, spec *fleet.Spec, host string) {
	if p.goal.covers(r.Name) {
		p.planned[r.Name] = host
		lodge(p.homes, r.Name, spec, host)
	}
}

// members returns the instances of a service that each hold one of its places.
// What is staged, or half-way through a swap that is no longer wanted, is
// abandoned; a swap that is still wanted counts as done. Only a release that may
// begin the swap of a protected instance may finish one.
func (p *placer) members(r *fleet.Resource, result *roll) []*fleet.Instance {
	var members []*fleet.Instance
	succeeded := map[*fleet.Instance]bool{}
	for _, i := range r.Instances {
		old := p.Incumbent(i)
		switch {
		case i.Staged() && !p.standsIn(i):
			result.abandon = append(result.abandon, i)
		case i.Retired() && !i.WouldReturn(), p.SpecOf(i).Kind == manifest.Job:
		case old != nil && (!p.current(i, result.spec) || p.goal.barred(r.Name, p.SpecOf(old), result.spec)):
			result.abandon = append(result.abandon, i)
		default:
			members, succeeded[old] = append(members, i), true
		}
	}
	return slices.DeleteFunc(members, func(i *fleet.Instance) bool { return succeeded[i] })
}

// standsIn reports whether a staged instance is going to fill a place whatever the
// plan says, since its host is not one of those named.
func (p *placer) standsIn(i *fleet.Instance) bool {
	hosts := p.goal.scope.Hosts
	return len(hosts) > 0 && !slices.Contains(hosts, i.Host) && !lapses(p.State, i) && p.Vacant(i) && p.SpecOf(i).Kind == manifest.Service
}

// current reports whether an instance can stay as it is under spec.
func (p *placer) current(i *fleet.Instance, spec *fleet.Spec) bool {
	sound := !i.Broken() && (!i.Retired() || p.Reusable(i))
	if spec == nil || p.SpecOf(i).Hash != spec.Hash || !sound || p.goal.kind == events.Restart {
		return false
	}
	return len(i.Peers) == 0 || maps.Equal(i.Peers, peersOf(p.State, spec, p.planned))
}

// reclaim fills a rollback's slots with instances of its config that are still
// draining on the same hosts.
func (p *placer) reclaim(r *fleet.Resource, result *roll) {
	for _, i := range r.Instances {
		if !i.Retired() || i.Yielding() || p.Away(i.Host) || !p.current(i, result.spec) {
			continue
		}
		if at := slices.IndexFunc(result.stage, func(s slot) bool { return s.host == i.Host && s.reuse == nil }); at >= 0 {
			result.stage[at].reuse = i
			unawait(result.stage, &result.stage[at])
		}
	}
}

// unawait sees that no other slot waits for a reused instance to go. One that did
// waits instead for whatever outgoing instance the reused one's slot has.
func unawait(stage []slot, reused *slot) {
	for n := range stage {
		place := &stage[n]
		awaits := place.replaces == reused.reuse || place.resumes != nil && place.resumes.Replaces == reused.reuse.ID
		if place == reused || !awaits {
			continue
		}
		place.replaces, place.resumes = nil, nil
		if old := reused.replaces; old != nil && old != reused.reuse && old.Retired() && !old.Yielding() {
			place.replaces, reused.replaces = old, nil
		}
	}
}

// outgoing returns the instances that are still there and hold no place.
func (p *placer) outgoing(r *fleet.Resource, result roll) []*fleet.Instance {
	var outgoing []*fleet.Instance
	for _, i := range r.Instances {
		awaited := slices.ContainsFunc(result.keep, func(k *fleet.Instance) bool { return k.Replaces == i.ID })
		if i.Retired() && !i.WouldReturn() && !awaited {
			outgoing = append(outgoing, i)
		}
	}
	return outgoing
}

// placeJob stages a run of a job, unless this config has run or is running.
func (p *placer) placeJob(r *fleet.Resource, result *roll) error {
	spec := result.spec
	if spec == nil || p.goal.kind != events.Apply || r.Succeeded(spec.Hash) {
		return nil
	}
	for _, i := range r.Instances {
		if !i.Staged() && p.SpecOf(i).Hash == spec.Hash {
			result.keep = []*fleet.Instance{i}
			return nil
		}
	}
	spread := p.newSpread(r, spec)
	host := spread.next(nil)
	if host == "" {
		return spread.shortage(1)
	}
	p.plan(r, spec, host)
	result.stage = []slot{{host: host}}
	return nil
}
