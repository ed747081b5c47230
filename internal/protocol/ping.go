package protocol

// A Pong answers a ping.
type Pong struct {
	Version string `json:"version"`
	// Rivals, from the planner, holds the address of the last machine that was
	// lately refused each host's name.
	Rivals map[string]string `json:"rivals,omitempty"`
}
