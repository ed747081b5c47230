package rest

import (
	"cmp"

	"github.com/drover-fleet/drover/internal/wire"
)

// CommandPaths holds the path that each command is posted to. Its one wildcard is
// the command's target.
var CommandPaths = map[wire.Verb]string{
	wire.VerbRollback: "/v1/apps/{app}/rollback",
	wire.VerbRestart:  "/v1/apps/{app}/restart",
	wire.VerbDestroy:  "/v1/apps/{app}/destroy",
	wire.VerbPromote:  "/v1/releases/{release}/promote",
	wire.VerbCancel:   "/v1/releases/{release}/cancel",
	wire.VerbResolve:  "/v1/instances/{instance}/resolve",
	wire.VerbForce:    "/v1/instances/{instance}/force",
	wire.VerbPause:    "/v1/hosts/{host}/pause",
	wire.VerbUnpause:  "/v1/hosts/{host}/unpause",
	wire.VerbCordon:   "/v1/hosts/{host}/cordon",
	wire.VerbRenew:    "/v1/hosts/{host}/renew",
	wire.VerbUncordon: "/v1/hosts/{host}/uncordon",
	wire.VerbForget:   "/v1/gateways/{gateway}/forget",
}

// Target returns the name of what a command acts on.
func Target(c wire.Command) string { return cmp.Or(c.App, c.Release, c.Instance, c.Host, c.Gateway) }

// A BeginRequest is the body of a rollback, a restart or a destroy.
type BeginRequest struct {
	Only []string `json:"only,omitempty"`
}

// A ResolveRequest settles a blocked instance.
type ResolveRequest struct {
	As wire.Outcome `json:"as" jsonschema:"enum=succeeded,enum=failed,enum=retry,enum=exists,enum=absent"`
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
