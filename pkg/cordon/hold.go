package cordon

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// Hold runs work under a lease and returns its error. If the lease is refused
// ([ErrClosed]) or Redis cannot be asked, work is not run.
//
// Nothing interrupts work that was admitted. The lease is renewed until work
// returns, through an outage of Redis and after ctx has ended.
func (c Client) Hold(ctx context.Context, host, instance string, work func() error) error {
	lease, err := c.Admit(ctx, host, instance)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	done := make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() { c.keep(ctx, lease, done) })
	defer func() {
		close(done)
		renewing.Wait() // A renewal still in flight would restore the lease.
		if err := lease.Release(ctx); err != nil {
			c.warn(fmt.Errorf("the lease was not released, and will run out: %w", err))
		}
	}()
	return work()
}

// keep renews a lease until done is closed.
func (c Client) keep(ctx context.Context, lease *Lease, done <-chan struct{}) {
	period, retry := lease.ttl/3, lease.ttl/15
	for wait := period; ; {
		select {
		case <-done:
			return
		case <-time.After(wait):
		}
		switch err := lease.Renew(ctx); {
		case err == nil:
			wait = period
		case wait != retry:
			c.warn(fmt.Errorf("the lease was not renewed, and will be tried again: %w", err))
			wait = retry
		}
	}
}

func (c Client) warn(err error) {
	if c.Warn != nil {
		c.Warn(err)
	}
}
