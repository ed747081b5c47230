package protocol

import "time"

// A Command is an operator's request to the planner. The planner answers with
// an empty object once its decision is stored, or refuses with the reason.
type Command struct {
	Verb Verb `json:"verb"`
	// Release is the release to act on, or the id for the one that this begins.
	Release  string        `json:"release,omitempty"`
	App      string        `json:"app,omitempty"`
	Only     []string      `json:"only,omitempty"`
	Instance string        `json:"instance,omitempty"`
	Outcome  Outcome       `json:"outcome,omitempty"`
	ID       string        `json:"id,omitempty"`
	Hosts    []string      `json:"hosts,omitempty"`
	Host     string        `json:"host,omitempty"`
	Gateway  string        `json:"gateway,omitempty"`
	Owner    string        `json:"owner,omitempty"`
	Reason   string        `json:"reason,omitempty"`
	TTL      time.Duration `json:"ttl,omitempty"`
	InTurn   bool          `json:"in_turn,omitempty"`
	Force    bool          `json:"force,omitempty"`
	// TraceParent is the trace context of the release that this begins.
	TraceParent string `json:"traceparent,omitempty"`
}

// Verb says what a command asks for.
type Verb string

// The verbs, with the fields that each uses.
const (
	VerbRollback Verb = "rollback" // Release, App, Only
	VerbRestart  Verb = "restart"  // Release, App, Only
	VerbDestroy  Verb = "destroy"  // Release, App, Only
	VerbCancel   Verb = "cancel"   // Release
	VerbResolve  Verb = "resolve"  // Instance, Outcome, ID
	VerbClose    Verb = "close"    // Hosts
	VerbPromote  Verb = "promote"  // Release
	VerbForce    Verb = "force"    // Instance
	VerbPause    Verb = "pause"    // Host
	VerbUnpause  Verb = "unpause"  // Host
	VerbCordon   Verb = "cordon"   // Host, Owner, Reason, TTL, InTurn
	VerbRenew    Verb = "renew"    // as for a cordon
	VerbUncordon Verb = "uncordon" // Host, Owner
	VerbForget   Verb = "forget"   // Gateway

	VerbVacate     Verb = "vacate"      // Host
	VerbStay       Verb = "stay"        // Host
	VerbRevoke     Verb = "revoke"      // Host
	VerbRemoveHost Verb = "remove-host" // Host, Force
)

// Outcome is an operator's word on a blocked instance.
type Outcome string

// The outcomes: three of a job, and two of an attempt to make a remote thing.
const (
	OutcomeSucceeded Outcome = "succeeded"
	OutcomeFailed    Outcome = "failed"
	OutcomeRetry     Outcome = "retry"
	OutcomeExists    Outcome = "exists"
	OutcomeAbsent    Outcome = "absent"
)
