package bus

import "strings"

// Subjects on which the services of the control plane answer.
const (
	SubjectPlannerPing  = "_drover.planner.ping"
	SubjectReporterPing = "_drover.reporter.ping"
	SubjectAPIPing      = "_drover.api.ping"
	SubjectWebhooksPing = "_drover.webhooks.ping"
	// SubjectCommand is where the active planner answers a protocol.Command.
	SubjectCommand = "_drover.planner.command"
	// SubjectRehearse is where it answers a protocol.Rehearse. A manifest-changed event
	// cannot carry one, since a planner without rehearsals would release it for real.
	SubjectRehearse = "_drover.planner.rehearse"
)

// SubjectHostPing is where a host's provisioner or healthcheck answers a ping.
func SubjectHostPing(host, service string) string { return HostSubject(host, "ping."+service) }

// SubjectExec is where a provisioner answers a protocol.ExecRequest.
func SubjectExec(host string) string { return HostSubject(host, "exec") }

// SubjectResolve is where a provisioner answers a protocol.ResolveRequest.
func SubjectResolve(host string) string { return HostSubject(host, "resolve") }

// SubjectLogs is where a provisioner answers a protocol.LogsRequest.
func SubjectLogs(host string) string { return HostSubject(host, "logs") }

// SubjectHoldings is where a provisioner answers a protocol.HoldingsRequest.
func SubjectHoldings(host string) string { return HostSubject(host, "holdings") }

// SubjectSurvey is where a provisioner answers a protocol.SurveyRequest.
func SubjectSurvey(host string) string { return HostSubject(host, "survey") }

// SubjectSession is where a provisioner answers a protocol.SessionRequest.
func SubjectSession(host string) string { return HostSubject(host, "session") }

// SubjectTunnelCheck is where a host's tunnel service answers if it has a tunnel
// to every gateway that is not silent, and otherwise refuses with the reason.
func SubjectTunnelCheck(host string) string { return HostSubject(host, "tunnel.check") }

const gatewayPrefix = "_drover.gateway."

// GatewaySubject returns one of a gateway's subjects.
func GatewaySubject(gateway, topic string) string { return gatewayPrefix + gateway + "." + topic }

// SubjectGatewayPing is where a gateway answers a ping.
func SubjectGatewayPing(gateway string) string { return GatewaySubject(gateway, "ping") }

// GatewayOf returns the gateway that a [GatewaySubject] belongs to.
func GatewayOf(subject string) string {
	gateway, _, _ := strings.Cut(strings.TrimPrefix(subject, gatewayPrefix), ".")
	return gateway
}
