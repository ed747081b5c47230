package cordonsync

import (
	_ "embed" // for the scripts
	"encoding/json"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed claim.lua
	claimSource string
	//go:embed write.lua
	writeBody string

	writeSource = claimSource + writeBody + answer
	claimScript = redis.NewScript(claimSource + answer)
	writeScript = redis.NewScript(writeSource)
)

const answer = "return cjson.encode(reply)"

// millis is a span of time as Redis counts it.
type millis int64

// toMillis rounds up, so that nothing ends early and no span becomes "for ever".
func toMillis(d time.Duration) millis { return millis((d-1)/time.Millisecond + 1) }

func (m millis) duration() time.Duration { return time.Duration(m) * time.Millisecond }

// An order is what write.lua is asked to do for one host.
type order struct {
	Entries []entry `json:"entries,omitempty"`
	// Written repeats the last order's entries, in case Redis has lost its own list.
	Written map[string]string `json:"written,omitempty"`
	Watches []watchOrder      `json:"watches,omitempty"`
}

// MarshalBinary lets an order be a script's argument.
func (o order) MarshalBinary() ([]byte, error) { return json.Marshal(o) }

// An entry is a key that should exist. One with no TTL does not expire.
type entry struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	TTL   millis `json:"ttl,omitempty,string"`
}

type watchOrder struct {
	Leases string `json:"leases"`
	Barred string `json:"barred"`
	Bar    bool   `json:"bar"`
	// WasBarred restores a bar that the planner has been told of.
	WasBarred bool `json:"was_barred"`
}

// A reply is what either script returns.
type reply struct {
	// Since is when, by its own clock, Redis last may have lost leases, and Why
	// says how. They cannot be counted until Doubt has passed.
	Since float64 `json:"since"`
	Why   string  `json:"why"`
	Doubt millis  `json:"doubt"`
	// Lost is true in the reply that first finds that data may be gone.
	Lost bool `json:"lost"`
	// Missing lists the entries that were not there, and Counts answers the watches.
	Missing []string `json:"missing"`
	Counts  []count  `json:"counts"`
}

type count struct {
	Held    int `json:"held"`
	Expired int `json:"expired"`
	// Expiry is the time until the first lease runs out.
	Expiry     millis `json:"expiry"`
	Barred     bool   `json:"barred"`
	Unreadable bool   `json:"unreadable"`
}

func readReply(cmd *redis.Cmd) (r reply, err error) {
	text, err := cmd.Text()
	if err == nil {
		err = json.Unmarshal([]byte(text), &r)
	}
	return r, err
}
