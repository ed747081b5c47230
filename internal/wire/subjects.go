package wire

import (
	"strings"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/link"
)

// Subjects on which the active planner and the reporter answer.
const (
	SubjectPlannerPing  = "_drover.planner.ping"
	SubjectCommand      = "_drover.planner.command"
	SubjectReporterPing = "_drover.reporter.ping"
)

// A Pong answers a ping.
type Pong struct {
	Version string `json:"version"`
	// Rivals, from the planner, holds the address of the last machine that was
	// lately refused each host's name.
	Rivals map[string]string `json:"rivals,omitempty"`
}

// HostLink joins a host's provisioner to the planner. Both feeds are keyed by
// instance id.
func HostLink(host string) link.Link[HostInfo, Observation, Assignment] {
	return link.Link[HostInfo, Observation, Assignment]{Subject: hostSubject(host, "planner")}
}

// CheckerLink joins a host's health checker to its provisioner. Both feeds are
// keyed by instance id.
func CheckerLink(host string) link.Link[struct{}, Verdict, Target] {
	return link.Link[struct{}, Verdict, Target]{Subject: hostSubject(host, "checker")}
}

// SubjectHostPing is where a host's provisioner or healthcheck answers a ping.
func SubjectHostPing(host, service string) string { return hostSubject(host, "ping."+service) }

// SubjectExec is where a provisioner answers an [ExecRequest].
func SubjectExec(host string) string { return hostSubject(host, "exec") }

// SubjectResolve is where a provisioner answers a [ResolveRequest].
func SubjectResolve(host string) string { return hostSubject(host, "resolve") }

// SubjectLogs is where a provisioner answers a [LogsRequest].
func SubjectLogs(host string) string { return hostSubject(host, "logs") }

func hostSubject(host, topic string) string { return bus.HostSubject(host, topic) }

// HostOf returns the host that one of those subjects belongs to.
func HostOf(subject string) string { return bus.HostOf(subject) }

const gatewayPrefix = "_drover.gateway."

// GatewayLink joins a gateway to the planner. Both feeds are keyed by instance id.
func GatewayLink(gateway string) link.Link[GatewayInfo, Traffic, Backend] {
	return link.Link[GatewayInfo, Traffic, Backend]{Subject: gatewayPrefix + gateway + ".planner"}
}

// SubjectGatewayPing is where a gateway answers a ping.
func SubjectGatewayPing(gateway string) string { return gatewayPrefix + gateway + ".ping" }

// GatewayOf returns the gateway that one of those subjects belongs to.
func GatewayOf(subject string) string {
	gateway, _, _ := strings.Cut(strings.TrimPrefix(subject, gatewayPrefix), ".")
	return gateway
}
