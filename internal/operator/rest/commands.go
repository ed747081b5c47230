package rest

import (
	"cmp"

	"github.com/drover-fleet/drover/internal/protocol"
)

// CommandPaths holds the path that each command is posted to. Its one wildcard is
// the command's target.
var CommandPaths = map[protocol.Verb]string{
	protocol.VerbRollback: "/v1/apps/{app}/rollback",
	protocol.VerbRestart:  "/v1/apps/{app}/restart",
	protocol.VerbDestroy:  "/v1/apps/{app}/destroy",
	protocol.VerbPromote:  "/v1/releases/{release}/promote",
	protocol.VerbCancel:   "/v1/releases/{release}/cancel",
	protocol.VerbResolve:  "/v1/instances/{instance}/resolve",
	protocol.VerbForce:    "/v1/instances/{instance}/force",
	protocol.VerbPause:    "/v1/hosts/{host}/pause",
	protocol.VerbUnpause:  "/v1/hosts/{host}/unpause",
	protocol.VerbCordon:   "/v1/hosts/{host}/cordon",
	protocol.VerbRenew:    "/v1/hosts/{host}/renew",
	protocol.VerbUncordon: "/v1/hosts/{host}/uncordon",
	protocol.VerbForget:   "/v1/gateways/{gateway}/forget",
}

// Target returns the name of what a command acts on.
func Target(c protocol.Command) string {
	return cmp.Or(c.App, c.Release, c.Instance, c.Host, c.Gateway)
}

// A BeginRequest is the body of a rollback, a restart or a destroy.
type BeginRequest struct {
	Only []string `json:"only,omitempty"`
}

// A ResolveRequest settles a blocked instance.
type ResolveRequest struct {
	As protocol.Outcome `json:"as" jsonschema:"enum=succeeded,enum=failed,enum=retry,enum=exists,enum=absent"`
	// ID is that of the endpoint or server, if it exists.
	ID string `json:"id,omitempty"`
}

// A CordonRequest makes or renews a cordon on a host.
type CordonRequest struct {
	Owner  string `json:"owner"`
	Reason string `json:"reason,omitempty"`
	TTL    string `json:"ttl,omitempty" jsonschema:"default=1h"`
	// InTurn holds the cordon back until it fits each resource's batch.
	InTurn bool `json:"in_turn,omitempty"`
}

// An UncordonRequest removes a cordon from a host.
type UncordonRequest struct {
	Owner string `json:"owner"`
}
