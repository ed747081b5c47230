// Package cordon lets dispatchers and workers obey Drover's cordons in Redis.
//
// A dispatcher asks [Client.Closed] where not to send work. That is advice: an
// instance can close just after the answer. Only a lease protects work, so a
// worker runs each piece of it under [Client.Hold], and Drover stops no instance
// of a resource with drain.leases while it holds one.
package cordon

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/redisdb"
	"github.com/drover-fleet/drover/internal/text/names"
)

// A Client reads cordons and takes leases. It is safe for concurrent use.
type Client struct {
	// Redis is the database that the planner was given.
	Redis redis.Cmdable
	// LeaseTTL is how long a lease lasts unless it is renewed. The default, which
	// is also the most, is 15 s; less is for tests.
	LeaseTTL time.Duration
	// Warn, if set, is told when [Client.Hold] or [Lease.Keep] fails to renew or
	// release a lease, once for each run of failures.
	Warn func(error)
}

// Closed reports whether an instance takes no new work, because it or its host
// is cordoned, its host is paused, or it is barred. With an empty instance it
// asks about the host alone.
func (c Client) Closed(ctx context.Context, host, instance string) (bool, error) {
	keys, err := []string{redisdb.Host(host).Closed()}, names.Check("host", host)
	if instance != "" {
		keys, err = closingKeys(host, instance)
	}
	if err != nil {
		return false, err
	}
	found, err := c.Redis.Exists(ctx, keys...).Result()
	return found > 0, err
}

// closingKeys returns the keys of which any one closes an instance.
func closingKeys(host, instance string) ([]string, error) {
	h := redisdb.Host(host)
	return []string{h.Closed(), h.InstanceClosed(instance), h.Barred(instance)},
		errors.Join(names.Check("host", host), names.Check("instance", instance))
}
