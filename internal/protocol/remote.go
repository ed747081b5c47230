package protocol

import "github.com/drover-fleet/drover/pkg/events"

// A Claim ties an instance to the remote object, such as a server or an endpoint, that it
// looks after. An update in place passes the object, and so its mark, from one instance to
// the next.
type Claim struct {
	// Mark is what the object is labelled with. It is fixed when the instance is told to
	// run.
	Mark string `json:"mark,omitempty"`
	// Inherited is true if an earlier instance had the object.
	Inherited bool `json:"inherited,omitempty"`
	// Seen is true if an earlier instance read the object back. A host with no record of it
	// must then look for it, and not create another.
	Seen bool `json:"seen,omitempty"`
	// Passed is true once a later instance has the object, so that a stop deletes nothing.
	Passed bool `json:"passed,omitempty"`
	// Resolution is what an operator last said with `drover resolve`.
	Resolution Resolution `json:"resolution,omitzero"`
}

// A Resolution is an operator's statement of whether a remote object exists. A host acts
// on each once.
type Resolution struct {
	Serial int64 `json:"serial,omitempty"`
	// ID is empty if it does not.
	ID string `json:"id,omitempty"`
}

// A Remote is what a host knows of the remote object that an instance looks after.
type Remote struct {
	// Health is starting, healthy or unhealthy, and Reason says why.
	Health events.Health `json:"health,omitempty"`
	Reason string        `json:"reason,omitempty"`
	// Outputs holds at least "id", once the object has been seen.
	Outputs map[string]string `json:"outputs,omitempty"`
	// Drift says how it differs from its config.
	Drift []string `json:"drift,omitempty"`
	// Missing is true if it has gone, or lost its mark, by another's doing.
	Missing bool `json:"missing,omitempty"`
	// Undeleted says why the last attempt to delete it failed.
	Undeleted string `json:"undeleted,omitempty"`
}
