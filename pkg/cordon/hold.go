package cordon

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// releasePatience is how long [Lease.ReleaseEventually] goes on trying.
const releasePatience = time.Hour

// Hold runs work under a lease and returns its error. If the lease is refused
// ([ErrClosed]) or Redis cannot be asked, work is not run.
//
// Nothing interrupts work that was admitted. The lease is renewed until work
// returns, through an outage of Redis and after ctx has ended. A release that
// fails is repeated in the background.
func (c Client) Hold(ctx context.Context, host, instance string, work func() error) error {
	lease, err := c.Admit(ctx, host, instance)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	stopRenewing := lease.Keep(ctx)
	defer func() {
		stopRenewing()
		if err := lease.Release(ctx); err != nil {
			c.warn(fmt.Errorf("the lease was not released, and will be tried again: %w", err))
			go lease.ReleaseEventually(ctx)
		}
	}()
	return work()
}

// Admit takes a new lease, or returns [ErrClosed], in one atomic step. The caller
// renews the lease every 5 s and releases it when the work ends; [Client.Hold]
// does all three.
func (c Client) Admit(ctx context.Context, host, instance string) (*Lease, error) {
	lease, err := c.Lease(host, instance, rand.Text())
	if err != nil {
		return nil, err
	}
	if err := lease.Take(ctx); err != nil {
		if errors.Is(err, ErrUnanswered) {
			go lease.ReleaseEventually(context.WithoutCancel(ctx))
		}
		return nil, err
	}
	return lease, nil
}

// Keep renews the lease in the background until stop is called. Stop waits for a
// renewal in flight, which would otherwise undo a release.
func (l *Lease) Keep(ctx context.Context) (stop func()) {
	done := make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for wait := l.renewPeriod(); ; {
			select {
			case <-done:
				return
			case <-time.After(wait):
			}
			switch err := l.Renew(ctx); {
			case err == nil:
				wait = l.renewPeriod()
			case wait != l.retryPeriod():
				l.client.warn(fmt.Errorf("the lease was not renewed, and will be tried again: %w", err))
				wait = l.retryPeriod()
			}
		}
	})
	return func() {
		close(done)
		renewing.Wait()
	}
}

// ReleaseEventually tries to release the lease until that works, ctx ends, the Redis
// client is closed, or an hour has passed.
func (l *Lease) ReleaseEventually(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, releasePatience)
	defer cancel()
	for {
		if err := l.Release(ctx); err == nil || errors.Is(err, redis.ErrClosed) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(l.retryPeriod()):
		}
	}
}

func (l *Lease) renewPeriod() time.Duration { return l.ttl / 3 }
func (l *Lease) retryPeriod() time.Duration { return l.ttl / 15 }

func (c Client) warn(err error) {
	if c.Warn != nil {
		c.Warn(err)
	}
}
