package cordon

import (
	"context"
	_ "embed" // The scripts are files, so that other languages can use them as they are.
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/redisdb"
)

// ErrClosed refuses new work: the instance is cordoned or barred, or its host is
// cordoned or paused.
var ErrClosed = errors.New("closed to new work")

// ErrUnanswered is among the causes of a failure after which Redis may hold the lease all the same.
var ErrUnanswered = errors.New("no answer")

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

// A Lease is a claim that one piece of work is running on an instance. One that runs
// out is no proof that the work has ended, so it holds up a drain until it is released.
type Lease struct {
	client Client
	keys   []string
	id     string
	ttl    time.Duration
	// failed is true after a call that failed, and so may yet reach Redis.
	failed atomic.Bool
}

// Lease returns the lease with this id, and asks nothing of Redis. It lets several
// processes look after one piece of work; most callers want [Client.Hold].
func (c Client) Lease(host, instance, id string) (*Lease, error) {
	keys, err := closingKeys(host, instance)
	if err != nil {
		return nil, err
	}
	l := &Lease{client: c, keys: append(keys, redisdb.Host(host).Leases(instance)), id: id, ttl: redisdb.LeaseTTL}
	if c.LeaseTTL > 0 {
		l.ttl = min(c.LeaseTTL, l.ttl)
	}
	return l, nil
}

// Take records the lease, or returns [ErrClosed], in one atomic step. After
// [ErrUnanswered] the work must not start, and the lease must be released.
func (l *Lease) Take(ctx context.Context) error {
	granted, err := l.run(ctx, admit).Bool()
	_, refused := errors.AsType[redis.Error](err)
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case granted:
		return nil
	case err == nil:
		return ErrClosed
	case refused, network != nil && network.Op == "dial":
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnanswered, err)
}

// Renew extends the lease. One that ran out or that Redis lost is restored, even
// under a cordon or a bar.
func (l *Lease) Renew(ctx context.Context) error { return l.run(ctx, renew).Err() }

// Release gives the lease back, and wakes a drain that waits for it. A later
// [Lease.Renew] would restore it.
func (l *Lease) Release(ctx context.Context) error {
	err := l.run(ctx, release).Err()
	if err == nil && l.failed.Swap(false) {
		// A call that timed out can arrive after the release, and restore the lease.
		time.AfterFunc(l.ttl, func() { l.ReleaseEventually(context.WithoutCancel(ctx)) })
	}
	return err
}

func (l *Lease) run(ctx context.Context, script *redis.Script) *redis.Cmd {
	result := script.Run(ctx, l.client.Redis, l.keys, l.id, l.ttl.Milliseconds())
	if result.Err() != nil {
		l.failed.Store(true)
	}
	return result
}
