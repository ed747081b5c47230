package cordon

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/redisdb"
	"github.com/drover-fleet/drover/internal/text/names"
)

// A Scope says how much of a host a cordon covers.
type Scope string

// The scopes.
const (
	ScopeHost      Scope = "host"
	ScopeInstances Scope = "instances"
)

// A Record is one owner's "no new work here" on a host. A pause has none.
type Record struct {
	Host string `json:"host"`
	// Owner is release/APP for the cordons of a release.
	Owner     string     `json:"owner"`
	Reason    string     `json:"reason"`
	Scope     Scope      `json:"scope"`
	Instances []Instance `json:"instances"`
	// CreatedAt does not move when the cordon is renewed.
	CreatedAt time.Time `json:"created_at"`
	RenewedAt time.Time `json:"renewed_at"`
	// ExpiresAt is for people: the key's TTL decides when the cordon is gone.
	ExpiresAt time.Time `json:"expires_at"`
}

// An Instance is one that a cordon names.
type Instance struct {
	ID            string    `json:"id"`
	CreatedAt     time.Time `json:"created_at"`
	TargetVersion string    `json:"target_version"`
}

// Records returns a host's cordons in order of owner, and the keys among them
// that hold no valid record. It scans the database, so it is for explaining a
// closed host; [Client.Closed] is the one to call for each piece of work.
func (c Client) Records(ctx context.Context, host string) (records []Record, unreadable []string, err error) {
	if err := names.Check("host", host); err != nil {
		return nil, nil, err
	}
	scan := c.Redis.Scan(ctx, 0, redisdb.Host(host).Cordon("*"), 1000).Iterator()
	keys := slices.Sorted(scan.Vals(ctx))
	if err := scan.Err(); err != nil {
		return nil, nil, err
	}
	for _, key := range slices.Compact(keys) {
		value, err := c.Redis.Get(ctx, key).Bytes()
		if errors.Is(err, redis.Nil) {
			continue // It ended after the scan.
		}
		if err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil, nil, err
		}
		if r := (Record{}); json.Unmarshal(value, &r) == nil && r.belongsAt(key) {
			records = append(records, r)
		} else {
			unreadable = append(unreadable, key)
		}
	}
	return records, unreadable, nil
}

func (r Record) belongsAt(key string) bool {
	return key == redisdb.Host(r.Host).Cordon(r.Owner) && (r.Scope == ScopeHost || r.Scope == ScopeInstances)
}
