package provisioner

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/redisdb"
)

// leasePoll paces the rare wait for leases that were taken in spite of a bar.
const leasePoll = 250 * time.Millisecond

// barScript bars an instance as the planner did, and counts its live leases.
var barScript = redis.NewScript(`
redis.call('SET', KEYS[1], '1', 'EX', 30 * 24 * 3600)
local time = redis.call('TIME')
redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', time[1] * 1000 + math.floor(time[2] / 1000))
return redis.call('ZCARD', KEYS[2])`)

// leased takes a last look before a stop signal. The planner found no lease and
// barred the instance, but its order may have been long on the way, and a Redis
// that lost its data meanwhile has admitted more work.
//
// If Redis cannot be asked, the planner's finding stands.
func (in *instance) leased(ctx context.Context) bool {
	if !in.Assignment.Spec.Drain.Leases || in.Assignment.Forced || in.host.Redis == "" {
		return false
	}
	held, err := in.host.bar(ctx, in.id)
	if err != nil {
		in.log.Warn("could not count the instance's leases once more before its stop", "error", err)
	}
	// A shutdown leaves the question to the next provisioner.
	return held > 0 || ctx.Err() != nil
}

func (h *host) bar(ctx context.Context, instance string) (held int, err error) {
	db, err := redisdb.Open(redisdb.WithCA(h.Redis, h.RedisCA))
	if err != nil {
		return 0, err
	}
	defer db.Close()
	keys := redisdb.Host(h.Host)
	held, err = barScript.Run(ctx, db, []string{keys.Barred(instance), keys.Leases(instance)}).Int()
	return held, redisdb.Explain(db, err)
}
