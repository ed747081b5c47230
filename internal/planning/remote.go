package planning

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
)

// maxRemoteID bounds the id that an operator gives.
const maxRemoteID = 1024

// holder returns the instance whose remote thing a new one of spec would take over
// on a host, or nil. That is the one it replaces, or else one that is on its way out.
func holder(s *fleet.State, resource string, spec *fleet.Spec, host string, replaces *fleet.Instance) *fleet.Instance {
	app := s.Apps[spec.App]
	if !spec.Remote() || app == nil || app.Resources[resource] == nil {
		return nil
	}
	fits := func(old *fleet.Instance) bool {
		if old == nil || old.Staged() || old.Stopping() {
			return false
		}
		// Only its own host can tell what has come of a call that may be under way.
		if old.Host != host && (!old.Ready() || old.Broken()) {
			return false
		}
		was := s.SpecOf(old)
		return was.UpdatesTo(spec.Resource) || was.Hash == spec.Hash && !old.Broken() && maps.Equal(old.Inputs, inputsOf(app, spec))
	}
	if fits(replaces) {
		return replaces
	}
	for _, old := range slices.Backward(app.Resources[resource].Instances) {
		if old.Retired() && fits(old) {
			return old
		}
	}
	return nil
}

// holderFor is [holder] for a staged instance.
func (d *decider) holderFor(i *fleet.Instance) *fleet.Instance {
	return holder(d.State, i.Resource, d.SpecOf(i), i.Host, d.Instances[i.Replaces])
}

// claim gives a remote instance that is about to run its thing: one that exists, in
// the same decision that takes it from its holder, or else the mark for a new one.
func (d *decider) claim(i *fleet.Instance) {
	old := d.holderFor(i)
	if old == nil {
		// The host's identity keeps apart fleets that share an account.
		sum := sha256.Sum256([]byte(d.HostOf(i).Info.Identity + "/" + i.App + "/" + i.ID))
		i.Claim = protocol.Claim{Mark: fmt.Sprintf("drover-%x", sum[:10])}
		return
	}
	i.Claim = old.Claim
	i.Claim.Inherited, i.Claim.Seen = true, old.Claim.Seen || old.Seen()
	if d.Vacant(i) {
		i.Replaces = old.ID
	}
	d.handOver(old, i.Release)
}

// handOver stops an instance whose thing another has taken, which deletes nothing.
func (d *decider) handOver(old *fleet.Instance, release string) {
	d.retire(old, release)
	if !old.Stopping() {
		d.Stop(old, fleet.StopTerms{}, d.now)
	}
	old.Claim.Passed = true
	d.Put(old)
}

// heir returns the staged instance that is to take over a retired one's thing, or nil.
func (d *decider) heir(i *fleet.Instance) *fleet.Instance {
	if !d.SpecOf(i).Remote() {
		return nil
	}
	for _, next := range d.ResourceOf(i).Instances {
		if next.Staged() && d.holderFor(next) == i {
			return next
		}
	}
	return nil
}

// unsettled returns an earlier attempt at a staged instance's thing that has yet to
// be found or ruled out, or nil. Until it has, one more could make two.
func (d *decider) unsettled(i *fleet.Instance) *fleet.Instance {
	if !d.SpecOf(i).Remote() || d.holderFor(i) != nil {
		return nil
	}
	for _, other := range d.ResourceOf(i).Instances {
		unseen := !other.Seen() && (other.Retired() || other.Trouble() == "")
		if other.Claim.Mark != "" && !other.Claim.Passed && (unseen || d.Blocked(other)) {
			return other
		}
	}
	return nil
}

// mend gives the observe and destroy of spec, which may be nil, to the instances of
// that config which are stuck on their way out. Their own may be why they are.
func (d *decider) mend(res *fleet.Resource, spec *fleet.Spec) {
	if spec == nil || spec.Script == nil {
		return
	}
	for _, i := range res.Instances {
		if stuck := i.Observed.Remote.Undeleted != "" || d.Blocked(i); stuck && i.Retired() && d.SpecOf(i).Hash == spec.Hash {
			i.Spec = spec.ID
			d.Put(i)
		}
	}
}

// irreversible reports whether an instance has updated a thing whose last good config
// has no way to be sent again. Going back would delete the thing, which no plan showed.
func irreversible(s *fleet.State, i *fleet.Instance) bool {
	if !i.Claim.Inherited || i.Retired() {
		return false
	}
	good := lastGoodService(s, s.ResourceOf(i))
	return good != nil && good.Hash != s.SpecOf(i).Hash && !good.UpdatesTo(good.Resource)
}

// remoteHomes returns the hosts that look after a resource's things, the latest first.
func (p *placer) remoteHomes(resource string, spec *fleet.Spec) (hosts []string) {
	if app := p.Apps[spec.App]; app != nil && app.Resources[resource] != nil {
		for _, i := range slices.Backward(app.Resources[resource].Instances) {
			if i.Claim.Mark != "" {
				hosts = append(hosts, i.Host)
			}
		}
	}
	return hosts
}

func resolveAdvice(i *fleet.Instance) string {
	return fmt.Sprintf("look for the mark %s, then run `drover resolve %[2]s --as exists --id ID` or `drover resolve %[2]s --as absent`", i.Claim.Mark, i.ID)
}

// resolveRemote passes an operator's word on to the host, which checks it.
func (d *decider) resolveRemote(i *fleet.Instance, in Resolve) error {
	switch undeleted := i.Observed.Remote.Undeleted != ""; {
	case in.Outcome != protocol.OutcomeExists && in.Outcome != protocol.OutcomeAbsent:
		return protocol.Conflict.Errorf("%s is no job; %s", i.ID, resolveAdvice(i))
	case !d.Blocked(i) && (!undeleted || in.Outcome == protocol.OutcomeExists):
		return protocol.Conflict.Errorf("%s is %s, and only a blocked instance needs resolving", i.ID, i.Observed.State)
	case (in.Outcome == protocol.OutcomeExists) != (in.ID != ""):
		return protocol.Invalid.Errorf("give an id if it exists, and only then; %s", resolveAdvice(i))
	case len(in.ID) > maxRemoteID || strings.ContainsAny(in.ID, "\x00\n"):
		return protocol.Invalid.Errorf("an id is one line of up to %d bytes", maxRemoteID)
	}
	i.Claim.Resolution = protocol.Resolution{Serial: d.NextSerial(d.now), ID: in.ID}
	d.Put(i)
	return nil
}
