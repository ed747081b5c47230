package provisioner

import (
	"context"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/redisdb"
	"github.com/drover-fleet/drover/internal/text/plain"
)

// leasePoll is how often a stop that waits on leases asks Redis again, which is rare.
const leasePoll = 250 * time.Millisecond

// recheckLeases says why a stop signal must wait, or "". The planner found no lease and
// barred the instance, but its order may have been long on the way, and a Redis
// that lost the bar meanwhile has admitted more work. It may have lost those
// leases as well, so only the planner can tell when a count of none is true again.
func (in *instance) recheckLeases(ctx context.Context) string {
	if !in.Assignment.Barred || in.Assignment.Forced || in.host.Redis == "" {
		return ""
	}
	const unknown = "its leases cannot be counted: "
	switch sound, held, err := in.host.readBar(ctx, in.id); {
	case err != nil && strings.HasPrefix(in.withheld, unknown):
		// An outage keeps its first reason: later ones differ in little but a port number.
		return in.withheld
	case err != nil:
		return unknown + err.Error()
	case held > 0:
		return "it holds " + plain.Count(held, "lease")
	case !sound:
		return "Redis may have lost leases, and the planner has yet to find again that it holds none"
	}
	return ""
}

// barScript returns whether a bar is sound, and the number of live leases.
var barScript = redis.NewScript(`
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
return {redis.call('GET', KEYS[1]) == ARGV[1] and 1 or 0, redis.call('ZCOUNT', KEYS[2], now, '+inf')}`)

func (h *host) readBar(ctx context.Context, instance string) (sound bool, held int, err error) {
	db, err := redisdb.Open(redisdb.WithCA(h.Redis, h.RedisCA))
	if err != nil {
		return false, 0, err
	}
	defer db.Close()
	keys := redisdb.Host(h.Host)
	found, err := barScript.Run(ctx, db, []string{keys.Barred(instance), keys.Leases(instance)}, redisdb.SoundBar).Int64Slice()
	if err != nil {
		return false, 0, redisdb.Explain(db, err)
	}
	return found[0] == 1, int(found[1]), nil
}
