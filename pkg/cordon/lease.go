package cordon

import (
	"context"
	"crypto/rand"
	_ "embed" // The scripts are files, so that other languages can use them as they are.
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/redisdb"
)

// ErrClosed refuses new work: the instance is cordoned or barred, or its host is
// cordoned or paused.
var ErrClosed = errors.New("closed to new work")

var (
	//go:embed admit.lua
	admitSource string
	//go:embed renew.lua
	renewSource string
	//go:embed release.lua
	releaseSource string

	admit   = redis.NewScript(admitSource)
	renew   = redis.NewScript(renewSource)
	release = redis.NewScript(releaseSource)
)

// A Lease is an expiring claim that one piece of work is running on an instance.
type Lease struct {
	redis redis.Scripter
	keys  []string
	id    string
	ttl   time.Duration
}

// Admit takes a lease, or returns [ErrClosed], in one atomic step. The caller
// renews the lease every 5 s and releases it when the work ends; [Client.Hold]
// does all three.
func (c Client) Admit(ctx context.Context, host, instance string) (*Lease, error) {
	keys, err := closingKeys(host, instance)
	if err != nil {
		return nil, err
	}
	l := &Lease{redis: c.Redis, keys: append(keys, redisdb.Host(host).Leases(instance)), id: rand.Text(), ttl: redisdb.LeaseTTL}
	if c.LeaseTTL > 0 {
		l.ttl = min(c.LeaseTTL, l.ttl)
	}
	switch granted, err := l.run(ctx, admit).Bool(); {
	case err != nil:
		return nil, err
	case !granted:
		return nil, ErrClosed
	}
	return l, nil
}

// Renew extends the lease. One that ran out or that Redis lost is restored, even
// under a cordon or a bar.
func (l *Lease) Renew(ctx context.Context) error { return l.run(ctx, renew).Err() }

// Release gives the lease back, and wakes a drain that waits for it. A later
// [Lease.Renew] would restore it.
func (l *Lease) Release(ctx context.Context) error { return l.run(ctx, release).Err() }

func (l *Lease) run(ctx context.Context, script *redis.Script) *redis.Cmd {
	return script.Run(ctx, l.redis, l.keys, l.id, l.ttl.Milliseconds())
}
