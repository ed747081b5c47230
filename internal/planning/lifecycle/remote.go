package lifecycle

import (
	"crypto/sha256"
	"fmt"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/draft"
	"github.com/drover-fleet/drover/internal/planning/placement"
	"github.com/drover-fleet/drover/internal/protocol"
)

// claim gives a remote instance that is about to run its remote object: one that exists, in
// the same decision that takes it from its holder, or else the mark for a new one.
func claim(d *draft.Draft, i *fleet.Instance) {
	old := placement.HolderFor(d.State, i)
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
	HandOver(d, old, i.Release)
}

// HandOver stops an instance whose remote object another has taken, which deletes nothing.
func HandOver(d *draft.Draft, old *fleet.Instance, release string) {
	Retire(d, old, release)
	if !old.Stopping() {
		d.Stop(old, fleet.StopTerms{}, d.Now)
	}
	old.Claim.Passed = true
	d.Put(old)
}

// nextHolder returns the staged instance that is to take over a retired one's remote object, or nil.
func nextHolder(s *fleet.State, i *fleet.Instance) *fleet.Instance {
	if !s.SpecOf(i).Remote() {
		return nil
	}
	for _, next := range s.ResourceOf(i).Instances {
		if next.Staged() && placement.HolderFor(s, next) == i {
			return next
		}
	}
	return nil
}

// Unsettled returns an earlier attempt at a staged instance's remote object that has yet to
// be found or ruled out, or nil. Until it has, one more could make two.
func Unsettled(s *fleet.State, i *fleet.Instance) *fleet.Instance {
	if !s.SpecOf(i).Remote() || placement.HolderFor(s, i) != nil {
		return nil
	}
	for _, other := range s.ResourceOf(i).Instances {
		unseen := !other.Seen() && (other.Retired() || other.Trouble() == "")
		if other.Claim.Mark != "" && !other.Claim.Passed && (unseen || s.Blocked(other)) {
			return other
		}
	}
	return nil
}

// UpdateStuckScripts gives the observe and destroy of spec, which may be nil, to the instances of
// that config which are stuck on their way out. A fault in their own scripts may be the cause.
func UpdateStuckScripts(s *fleet.State, res *fleet.Resource, spec *fleet.Spec) {
	if spec == nil || spec.Script == nil {
		return
	}
	for _, i := range res.Instances {
		if stuck := i.Observed.Remote.Undeleted != "" || s.Blocked(i); stuck && i.Retired() && s.SpecOf(i).Hash == spec.Hash {
			i.Spec = spec.ID
			s.Put(i)
		}
	}
}
