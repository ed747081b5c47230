package planning

import (
	"fmt"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// roll brings a resource's staged instances into service, as far as its
// dependencies and its batch allow.
func (r *round) roll(res *fleet.Resource) standing {
	spec := r.app.Specs[res.Spec]
	if spec == nil {
		return settled
	}
	if !slices.ContainsFunc(res.Instances, (*fleet.Instance).Pending) {
		if spec.Kind == manifest.Job && !slices.Contains(res.Done, spec.Hash) {
			return absent
		}
		return settled
	}
	dependency, needs := r.needs(spec)
	b := r.newBatch(res, spec)
	result, inService := absent, false
	for _, i := range slices.Clone(res.Instances) {
		if !i.Pending() || r.Instances[i.ID] == nil {
			inService = inService || i.Ready && !i.Retired() && r.SpecOf(i).Hash == spec.Hash
			continue
		}
		if reason := r.obstacle(i, dependency, needs, b); reason != "" {
			r.stallOn(i, reason)
			continue
		}
		result = moving
		switch {
		case !i.Staged():
			r.awaitStartup(i)
		case i.Observed.State != events.InstancePrepared:
			r.waitOn(i, "%s to fetch %s", i.Host, i.ID)
		case r.watches(i) && r.release.Phase == fleet.Fetching:
		case needs == moving:
			r.waitOn(i, "%s, which %s depends on", dependency, label(i))
		case r.SpecOf(i).Kind == manifest.Job:
			r.runJob(res, i)
		case i.Begun() || b.admits(i):
			r.swap(i)
		case b.ours == 0:
			r.waitOn(i, "a place in %s's batch for %s", res.Name, label(i))
		}
	}
	if result == absent && inService {
		return settled
	}
	return result
}

// needs returns the dependency that holds a resource back most, and how it stands.
func (r *round) needs(spec *fleet.Spec) (name string, worst standing) {
	for _, dependency := range spec.DependsOn {
		if r.standing[dependency] > worst {
			name, worst = dependency, r.standing[dependency]
		}
	}
	return name, worst
}

// obstacle returns why a pending instance cannot come into service for as long
// as things stay as they are, or "".
func (r *round) obstacle(i *fleet.Instance, dependency string, needs standing, b *batch) string {
	if reason := r.unreachable(i); reason != "" {
		return reason
	}
	switch {
	case broken(i):
		return label(i) + " has failed"
	case !i.Staged():
	case needs == absent && r.app.Resources[i.Resource].Course != fleet.Back:
		return "it depends on " + dependency + ", which is not in service"
	case !i.Begun() && b.stuck >= b.size && !b.free(i):
		return "its batch is taken by " + label(b.holder) + ", which is out of service"
	}
	return ""
}

// unreachable names the silent host that an instance cannot come up without. A
// job that may be running there is never passed over.
func (r *round) unreachable(i *fleet.Instance) string {
	host, spec := i.Host, r.SpecOf(i)
	if old := r.Instances[i.Replaces]; old != nil && spec.Rollout.Order == manifest.StopFirst && r.Silent(old.Host) {
		host = old.Host
	}
	if !r.Silent(host) || r.Blocked(i) {
		return ""
	}
	return fmt.Sprintf("host %s is silent", host)
}

// swap starts an instance whose turn has come, once what is in its way has gone.
func (r *round) swap(i *fleet.Instance) {
	if !i.Begun() {
		i.BegunAt = r.now
		r.Put(i)
	}
	inTheWay := r.portHolders(i)
	if old := r.Instances[i.Replaces]; old != nil && r.SpecOf(i).Rollout.Order == manifest.StopFirst && !slices.Contains(inTheWay, old) {
		inTheWay = append(inTheWay, old)
	}
	for _, other := range inTheWay {
		if other.App == i.App && r.doomed(other) {
			r.retire(other, i.Release)
		}
		if other.Retired() {
			r.waitOn(i, "%s to stop", label(other))
		} else {
			r.waitOn(i, "a port that %s of %s holds", label(other), other.App)
		}
	}
	if len(inTheWay) == 0 {
		r.start(i)
	}
}

// awaitStartup says what a started instance is waiting for.
func (r *round) awaitStartup(i *fleet.Instance) {
	switch {
	case r.Blocked(i):
		r.waitOn(i, "%s", blockedAdvice(i))
	case r.SpecOf(i).Kind == manifest.Job:
		r.waitOn(i, "job %s to finish", label(i))
	case r.Hosts[i.Host].Info.NoChecker:
		r.waitOn(i, "%s", checkerAdvice(i.Host))
	default:
		r.waitOn(i, "%s to pass startup", label(i))
	}
}

func checkerAdvice(host string) string {
	return fmt.Sprintf("the health checker of %[1]s, which is missing; start it there with `drover serve healthcheck --host %[1]s`", host)
}
