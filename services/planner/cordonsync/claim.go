package cordonsync

import (
	"encoding/json"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/redisdb"
)

// The errors by which claim.lua refuses a syncer begin with these words.
const (
	// fenced: a later planner of the same fleet has written.
	fenced = "FENCED"
	// taken: another fleet uses the database.
	taken = "TAKEN"
	// vacant: the database is empty, and the claim yields.
	vacant = "VACANT"
)

// claimKeys are the first keys of every script.
func claimKeys() []string { return []string{redisdb.PlannerKey, redisdb.HostsKey} }

// A claim tells claim.lua who asks to write.
type claim struct {
	Fleet    string `json:"fleet"`
	Term     int64  `json:"term,string"`
	LeaseTTL millis `json:"lease_ttl"`
	Fence    millis `json:"fence"`
	// Recovered, unless zero, is how long ago the fleet was recovered or restored.
	Recovered millis `json:"recovered,omitempty"`
	// Yield leaves an empty database alone. When Redis loses its data, a fleet that
	// was refused thus does not get in ahead of the owner.
	Yield bool `json:"yield,omitempty"`
}

// MarshalBinary lets a claim be a script's argument.
func (c claim) MarshalBinary() ([]byte, error) { return json.Marshal(c) }

func (l *loop) claim() claim {
	c := claim{
		Fleet: l.Fleet, Term: l.Term, LeaseTTL: toMillis(l.LeaseTTL), Fence: toMillis(l.fence()),
		Yield: time.Since(l.refusedAt) < l.LeaseTTL/2,
	}
	if !l.RecoveredAt.IsZero() {
		c.Recovered = toMillis(time.Since(l.RecoveredAt))
	}
	return c
}

// recordOutcome notes whether an exchange with Redis worked.
func (l *loop) recordOutcome(err error) {
	switch {
	case err == nil && l.down != nil:
		l.down, l.refusedAt = nil, time.Time{}
		l.markAllStale()
	case err == nil, redis.HasErrorPrefix(err, vacant):
	case redis.HasErrorPrefix(err, fenced):
		l.down, l.superseded = redisdb.Explain(l.redis, err), l.since != 0
	case redis.HasErrorPrefix(err, taken):
		l.down, l.refusedAt = redisdb.Explain(l.redis, err), time.Now()
	case !l.refusedAt.IsZero():
		// The owner cannot claim the database during an outage either.
		l.refusedAt = time.Now()
	case l.down == nil:
		// An outage keeps its first reason: later ones differ in little but a port number.
		l.down = redisdb.Explain(l.redis, err)
	}
}
