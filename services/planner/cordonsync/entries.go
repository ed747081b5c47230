package cordonsync

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/redisdb"
	"github.com/drover-fleet/drover/pkg/cordon"
)

// entries returns the keys that say what is wanted of a host.
//
// A count of leases means nothing while more can be taken, so an instance that
// is watched for a drain, and that nothing else closes, is closed for watchTTL. A
// watch with no drain only asks whether a serving instance is barred.
func entries(h redisdb.Host, want protocol.HostCordons, now time.Time, watchTTL time.Duration) []entry {
	var list []entry
	closed := map[string]millis{}
	for _, c := range want.Cordons {
		left := remaining(c, now)
		if left <= 0 {
			continue
		}
		ttl := toMillis(left)
		list = append(list, entry{h.Cordon(c.Owner), record(h, c, now), ttl})
		if len(c.Instances) == 0 {
			closed[h.Closed()] = max(closed[h.Closed()], ttl)
		}
		for _, instance := range c.Instances {
			key := h.InstanceClosed(instance.ID)
			closed[key] = max(closed[key], ttl)
		}
	}
	if want.Paused {
		closed[h.Closed()] = 0
	}
	if _, whole := closed[h.Closed()]; !whole {
		for _, watch := range want.Watches {
			if key := h.InstanceClosed(watch.Instance); watch.Drain != 0 && closed[key] == 0 {
				closed[key] = toMillis(watchTTL)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(closed)) {
		list = append(list, entry{key, "1", closed[key]})
	}
	return list
}

// remaining returns how long a cordon lasts if it is written now.
func remaining(c protocol.Cordon, now time.Time) time.Duration {
	if c.TTL > 0 {
		return c.TTL
	}
	return c.ExpiresAt.Sub(now)
}

func record(h redisdb.Host, c protocol.Cordon, now time.Time) string {
	r := cordon.Record{
		Host: string(h), Owner: c.Owner, Reason: c.Reason, Scope: cordon.ScopeHost, Instances: []cordon.Instance{},
		CreatedAt: c.CreatedAt.UTC(), RenewedAt: c.RenewedAt.UTC(), ExpiresAt: c.ExpiresAt.UTC(),
	}
	if c.TTL > 0 {
		r.RenewedAt, r.ExpiresAt = now.UTC(), now.Add(c.TTL).UTC()
	}
	for _, instance := range c.Instances {
		r.Scope = cordon.ScopeInstances
		r.Instances = append(r.Instances, cordon.Instance{ID: instance.ID, CreatedAt: instance.CreatedAt.UTC(), TargetVersion: instance.TargetVersion})
	}
	text, _ := json.Marshal(r) //nolint:errchkjson // Only a year past 9999 fails, and no duration reaches it.
	return string(text)
}
