package cordonsync

import (
	"context"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/redisdb"
)

// audit claims Redis for this term and looks for what it has lost or gained. It
// takes the same few commands however large the fleet is.
func (l *loop) audit(ctx context.Context) error {
	r, err := readReply(claimScript.Run(ctx, l.redis, claimKeys(), l.claim()))
	if err != nil {
		return err
	}
	l.observe(r)
	if err := l.findLosses(ctx); err != nil {
		return err
	}
	if err := l.readEvictionPolicy(ctx); err != nil {
		return err
	}
	return l.findForeignKeys(ctx)
}

// readEvictionPolicy asks INFO, since managed servers refuse CONFIG.
func (l *loop) readEvictionPolicy(ctx context.Context) error {
	info := l.redis.InfoMap(ctx, "memory")
	if info.Err() != nil {
		return info.Err()
	}
	if l.evicts = info.Item("Memory", "maxmemory_policy"); l.evicts == "noeviction" {
		l.evicts = ""
	}
	return nil
}

// findLosses has the hosts with keys written again if any key is gone.
func (l *loop) findLosses(ctx context.Context) error {
	var keys []string
	for _, h := range l.hosts {
		if len(h.written) > 0 {
			keys = append(slices.AppendSeq(keys, maps.Keys(h.written)), h.name.Written())
		}
		for instance, leases := range h.answered {
			if leases.Barred {
				keys = append(keys, h.name.Barred(instance))
			}
		}
	}
	if len(keys) == 0 {
		return nil
	}
	found, err := l.redis.Exists(ctx, keys...).Result()
	if err == nil && int(found) < len(keys) {
		for _, h := range l.hosts {
			h.stale = h.stale || len(h.written) > 0
		}
	}
	return err
}

const (
	keysPerScan = 1000
	maxForeign  = 100
)

// A keyScan goes through the database a page at each audit, so that one shared
// with millions of other keys costs no more than an empty one.
type keyScan struct {
	cursor uint64
	// found is what this pass has found so far, and foreign what the last one did.
	found, foreign []string
}

// foreignScript returns those of the cordon keys, each followed by its host's
// list of what planners wrote, that exist and hold something else.
var foreignScript = redis.NewScript(`
local foreign = {}
for i = 1, #KEYS, 2 do
  local value = redis.pcall('GET', KEYS[i])
  if value and value ~= redis.pcall('HGET', KEYS[i + 1], KEYS[i]) then table.insert(foreign, KEYS[i]) end
end
return foreign`)

func (l *loop) findForeignKeys(ctx context.Context) error {
	s := &l.keyScan
	page, cursor, err := l.redis.Scan(ctx, s.cursor, redisdb.CordonPrefix+"*", keysPerScan).Result()
	if err != nil {
		return err
	}
	var suspects []string
	for _, key := range page {
		name := redisdb.HostOf(key)
		if h := l.hosts[name]; h == nil || h.written[key] == "" {
			suspects = append(suspects, key, name.Written())
		}
	}
	if len(suspects) > 0 {
		foreign, err := foreignScript.Run(ctx, l.redis, suspects).StringSlice()
		if err != nil {
			return err
		}
		s.found = append(s.found, foreign...)
		slices.Sort(s.found)
		s.found = slices.Compact(s.found)
		s.found = s.found[:min(len(s.found), maxForeign)]
	}
	if s.cursor = cursor; cursor == 0 {
		s.foreign, s.found = s.found, nil
	}
	return nil
}
