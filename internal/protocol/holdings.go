package protocol

import (
	"strconv"
	"strings"
)

// A HoldingsRequest asks a provisioner what it was last told, on behalf of a
// planner whose own records are out of date or lost.
type HoldingsRequest struct {
	// After is the last instance id of the page before.
	After string `json:"after,omitempty"`
}

// A HoldingsReply is one page of a host's records, in order of instance id.
type HoldingsReply struct {
	// Identity is that of the [HostInfo].
	Identity string    `json:"identity"`
	Holdings []Holding `json:"holdings,omitempty"`
	More     bool      `json:"more,omitempty"`
}

// A Holding is a host's record of an instance, which may have stopped.
type Holding struct {
	Assignment Assignment  `json:"assignment"`
	Observed   Observation `json:"observed"`
	// Succeeded is true for a job that has run to a good end.
	Succeeded bool `json:"succeeded,omitempty"`
}

// SerialOf returns the serial that the planner put at the end of an instance's id, or 0.
func SerialOf(instance string) int64 {
	serial, err := strconv.ParseInt(instance[strings.LastIndexByte(instance, '-')+1:], 36, 48)
	if err != nil {
		return 0
	}
	return serial
}
