package protocol

import "github.com/drover-fleet/drover/pkg/events"

// A Claim ties an instance to the remote thing that it looks after. An update in
// place passes the thing, and so its mark, from one instance to the next.
type Claim struct {
	// Mark is what the thing is labelled with. It is fixed when the instance is
	// told to run.
	Mark string `json:"mark,omitempty"`
	// Inherited is true if an earlier instance had the thing.
	Inherited bool `json:"inherited,omitempty"`
	// Seen is true if one of those read it back, so that a host with no record of it
	// must look for it.
	Seen bool `json:"seen,omitempty"`
	// Passed is true once a later instance has it, so that a stop deletes nothing.
	Passed bool `json:"passed,omitempty"`
	// Resolution is an operator's latest word on it.
	Resolution Resolution `json:"resolution,omitzero"`
}

// A Resolution says whether a thing exists. A host acts on each once.
type Resolution struct {
	Serial int64 `json:"serial,omitempty"`
	// ID is empty if it does not.
	ID string `json:"id,omitempty"`
}

// A Remote is what a host knows of the thing that an instance looks after.
type Remote struct {
	// Health is starting, healthy or unhealthy, and Reason says why.
	Health events.Health `json:"health,omitempty"`
	Reason string        `json:"reason,omitempty"`
	// Outputs holds at least "id", once the thing has been seen.
	Outputs map[string]string `json:"outputs,omitempty"`
	// Drift says how it differs from its config.
	Drift []string `json:"drift,omitempty"`
	// Missing is true if it has gone, or lost its mark, by another's doing.
	Missing bool `json:"missing,omitempty"`
	// Undeleted says why the last attempt to delete it failed.
	Undeleted string `json:"undeleted,omitempty"`
}
