package fleet

import (
	"slices"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// TunnelKey returns the key with which a host may open tunnels, or "" if it may not.
func (s *State) TunnelKey(host string) string {
	switch h := s.Hosts[host]; {
	case h == nil:
		return ""
	case h.Revoked && h.Info.TunnelKey != "":
		// With no key at all, gateways would dial the host's address instead.
		return "revoked"
	default:
		return h.Info.TunnelKey
	}
}

// TunnelPlan returns what a host's tunnel service is told.
func (s *State) TunnelPlan(h *Host) protocol.TunnelPlan {
	plan := protocol.TunnelPlan{Gateways: map[string]protocol.TunnelGateway{}}
	for name, g := range s.Gateways {
		plan.Gateways[name] = protocol.TunnelGateway{End: g.Info.Tunnel, Silent: g.State == events.Silent}
	}
	for _, i := range h.Instances {
		for name, address := range i.Observed.Addresses {
			if s.SpecOf(i).Ports[name].Route != "" && !i.Ended() {
				plan.Addresses = append(plan.Addresses, address)
			}
		}
	}
	slices.Sort(plan.Addresses)
	return plan
}
