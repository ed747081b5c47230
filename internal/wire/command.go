package wire

// A Command is an operator's request to the planner. The planner answers with
// an empty object once its decision is stored, or refuses with the reason.
type Command struct {
	Verb Verb `json:"verb"`
	// Release is the release to act on, or the id for the one that this begins.
	Release  string   `json:"release,omitempty"`
	App      string   `json:"app,omitempty"`
	Only     []string `json:"only,omitempty"`
	Instance string   `json:"instance,omitempty"`
	Outcome  Outcome  `json:"outcome,omitempty"`
	Hosts    []string `json:"hosts,omitempty"`
}

// Verb says what a command asks for.
type Verb string

// The verbs, with the fields that each uses.
const (
	VerbRollback Verb = "rollback" // Release, App, Only
	VerbRestart  Verb = "restart"  // Release, App, Only
	VerbDestroy  Verb = "destroy"  // Release, App, Only
	VerbCancel   Verb = "cancel"   // Release
	VerbResolve  Verb = "resolve"  // Instance, Outcome
	VerbClose    Verb = "close"    // Hosts
)

// Outcome is an operator's word on a blocked job.
type Outcome string

// The outcomes.
const (
	OutcomeSucceeded Outcome = "succeeded"
	OutcomeFailed    Outcome = "failed"
	OutcomeRetry     Outcome = "retry"
)
