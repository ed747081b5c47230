package recovery

import (
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/draft"
	"github.com/drover-fleet/drover/internal/planning/lifecycle"
	"github.com/drover-fleet/drover/internal/protocol"
)

// ForceStray notes an operator's order to stop an instance that a host runs and the
// fleet has no record of, and reports whether there is such a stray.
func ForceStray(s *fleet.State, id string) bool {
	for host := range fleet.Sorted(s.Hosts) {
		if slices.Contains(host.Strays, id) {
			if s.Meta.ForcedStrays == nil {
				s.Meta.ForcedStrays = map[string]string{}
			}
			s.Meta.ForcedStrays[id] = host.Name
			s.Put(s.Meta)
			return true
		}
	}
	return false
}

// StrayReport is all that a host holds, asked for because of [fleet.Meta.ForcedStrays].
// A host is told to stop an instance by its whole assignment, which only it still has.
type StrayReport struct {
	Host     string
	Holdings []protocol.Holding
}

// Apply implements planning.Input.
func (in StrayReport) Apply(d *draft.Draft) error {
	for _, h := range in.Holdings {
		host, id := d.Hosts[in.Host], h.Assignment.Instance
		if d.Meta.ForcedStrays[id] == in.Host && host != nil && slices.Contains(host.Strays, id) && d.Instances[id] == nil && validNames(h.Assignment) {
			stopStray(d, host, h)
		}
	}
	maps.DeleteFunc(d.Meta.ForcedStrays, func(_, host string) bool { return host == in.Host })
	d.Put(d.Meta)
	return nil
}

// stopStray adopts a stray as an instance that has been forced.
func stopStray(d *draft.Draft, host *fleet.Host, h protocol.Holding) {
	res, spec := putParents(d, host, h.Assignment)
	host.Strays = slices.DeleteFunc(host.Strays, func(id string) bool { return id == h.Assignment.Instance })
	d.Put(host)
	i := adopt(d, host, spec, h, &fleet.Instance{})
	// A remote object that the fleet still looks after is not deleted with the stray.
	i.Claim.Passed = i.Claim.Passed || slices.ContainsFunc(res.Instances, func(other *fleet.Instance) bool {
		return other != i && other.Claim.Mark != "" && other.Claim.Mark == i.Claim.Mark
	})
	lifecycle.StopNow(d, i, "")
}
