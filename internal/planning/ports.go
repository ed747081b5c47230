package planning

import (
	"fmt"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// portClaims says which resource has each fixed port of each host.
type portClaims map[hostPort]string

type hostPort struct {
	host string
	port int
}

// claimPorts returns the ports that will still be held once app has reached g.
func claimPorts(s *fleet.State, app *fleet.App, g goal) portClaims {
	claims := portClaims{}
	for i := range fleet.Sorted(s.Instances) {
		spec := s.SpecOf(i)
		ports := spec.FixedPorts()
		if i.Retired() || len(ports) == 0 {
			continue
		}
		if g.frees(s, app, i) {
			next := g.specs[i.Resource]
			ports = slices.DeleteFunc(ports, func(port int) bool {
				return next == nil || !eligible(s.HostOf(i), next) || !slices.Contains(next.FixedPorts(), port)
			})
		}
		claims.claim(i.Host, ports, i.App+"/"+i.Resource)
	}
	return claims
}

func (c portClaims) claim(host string, ports []int, owner string) {
	for _, port := range ports {
		c[hostPort{host, port}] = owner
	}
}

// conflict says who else has one of the ports, or returns "".
func (c portClaims) conflict(host string, ports []int, owner string) string {
	for _, port := range ports {
		if other, ok := c[hostPort{host, port}]; ok && other != owner {
			return fmt.Sprintf("port %d on %s belongs to %s", port, host, other)
		}
	}
	return ""
}

// portHolders returns the instances that have a fixed port that i needs.
func (d *decider) portHolders(i *fleet.Instance) []*fleet.Instance {
	needed := d.SpecOf(i).FixedPorts()
	if len(needed) == 0 {
		return nil
	}
	var holders []*fleet.Instance
	for other := range fleet.Sorted(d.HostOf(i).Instances) {
		overlaps := slices.ContainsFunc(d.SpecOf(other).FixedPorts(), func(port int) bool { return slices.Contains(needed, port) })
		if overlaps && !other.Staged() {
			holders = append(holders, other)
		}
	}
	return holders
}

// squatter returns a service that has a port that i needs and is staying, or nil.
func (d *decider) squatter(i *fleet.Instance) *fleet.Instance {
	for _, other := range d.portHolders(i) {
		if !other.Retired() && !d.doomed(other) && d.SpecOf(other).Kind == manifest.Service {
			return other
		}
	}
	return nil
}

// doomed reports whether an instance is going to be removed or replaced, so that
// it can be retired early to free a port.
func (d *decider) doomed(i *fleet.Instance) bool {
	return i.Surplus || d.ResourceOf(i).Spec == "" || d.Successor(i) != nil
}
