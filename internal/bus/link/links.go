package link

import (
	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/protocol"
)

// Host joins a host's provisioner to the planner. Both feeds are keyed by instance id.
func Host(host string) Link[protocol.HostInfo, protocol.Observation, protocol.Assignment] {
	return Link[protocol.HostInfo, protocol.Observation, protocol.Assignment]{Subject: bus.HostSubject(host, "planner")}
}

// Checker joins a host's health checker to its provisioner. Both feeds are keyed by instance id.
func Checker(host string) Link[struct{}, protocol.Verdict, protocol.Target] {
	return Link[struct{}, protocol.Verdict, protocol.Target]{Subject: bus.HostSubject(host, "checker")}
}

// Gateway joins a gateway to the planner. Both feeds are keyed by instance id.
func Gateway(gateway string) Link[protocol.GatewayInfo, protocol.Traffic, protocol.Backend] {
	return Link[protocol.GatewayInfo, protocol.Traffic, protocol.Backend]{Subject: bus.GatewaySubject(gateway, "planner")}
}

// Tunnel joins a host's tunnel service to the planner, whose feed holds the plan
// under the host's name for as long as the host is tunnelled.
func Tunnel(host string) Link[protocol.TunnelInfo, struct{}, protocol.TunnelPlan] {
	return Link[protocol.TunnelInfo, struct{}, protocol.TunnelPlan]{Subject: bus.HostSubject(host, "tunnel")}
}
