package provisioner

import (
	"context"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
)

// A desk answers requests, each in a goroutine of its own.
type desk struct {
	nc        *nats.Conn
	subs      []*nats.Subscription
	answering sync.WaitGroup

	mu     sync.Mutex
	closed bool
}

// answer has the desk answer the requests on a subject with handle.
func answer[Request, Reply any](ctx context.Context, d *desk, subject string, handle func(context.Context, Request) (Reply, error)) error {
	sub, err := bus.Handle(d.nc, subject, func(in bus.Incoming[Request, Reply]) {
		d.admit(func() {
			switch reply, err := handle(ctx, in.Request); {
			case err == nil:
				in.Reply(reply)
			case ctx.Err() == nil:
				// A check that is cut short by a shutdown has not failed, so it is not refused.
				in.Refuse(err)
			}
		})
	})
	if err != nil {
		return fmt.Errorf("subscribing to %s: %w", subject, err)
	}
	d.subs = append(d.subs, sub)
	return nil
}

// admit drops work that arrives after close, as a subscription's last message may.
func (d *desk) admit(work func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.closed {
		d.answering.Go(work)
	}
}

// close returns once no request is being answered.
func (d *desk) close() {
	for _, sub := range d.subs {
		bus.Unsubscribe(sub)
	}
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	d.answering.Wait()
}
