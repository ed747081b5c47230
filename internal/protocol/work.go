package protocol

import "github.com/drover-fleet/drover/pkg/manifest"

// Work is what a host has found out about an instance's work.
type Work struct {
	// Round is the assignment's round at the time when the host began to find this out, so
	// that the planner can ignore an answer to an earlier question.
	Round int64     `json:"round,omitempty"`
	State WorkState `json:"state,omitempty"`
	// Reason says what keeps an instance from being idle or open, such as "its
	// busy probe counts 3".
	Reason string `json:"reason,omitempty"`
}

// WorkState sums up an instance's work.
type WorkState string

// The states of work.
const (
	// WorkOpen means that it was not asked to be quiet, and is not.
	WorkOpen WorkState = "open"
	// WorkQuiet means that it is wanted back, and resume has yet to succeed.
	WorkQuiet WorkState = "quiet"
	// WorkUnknown means that quiet has yet to succeed, or the probe cannot be read.
	WorkUnknown WorkState = "unknown"
	// WorkBusy means that the busy probe found work.
	WorkBusy WorkState = "busy"
	// WorkIdle means that quiet, if any, succeeded, and then the busy probe, if
	// any, found no work.
	WorkIdle WorkState = "idle"
	// WorkGone means that it has no process, and is not wanted to run.
	WorkGone WorkState = "gone"
)

// A Verification asks for one of a manifest's verify actions.
type Verification struct {
	// ID tells this attempt from every other.
	ID     int64           `json:"id"`
	Action manifest.Verify `json:"action"`
}

// Verified is the outcome of a [Verification].
type Verified struct {
	ID int64 `json:"id,omitempty"`
	// Error says what was expected and what came back. It is empty on a pass.
	Error string `json:"error,omitempty"`
}
