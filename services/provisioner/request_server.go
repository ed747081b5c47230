package provisioner

import (
	"context"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
)

// A requestServer answers requests, each in a goroutine of its own.
type requestServer struct {
	nc        *nats.Conn
	subs      []*nats.Subscription
	answering sync.WaitGroup

	mu     sync.Mutex
	closed bool
}

// answer has the server answer the requests on a subject with handle.
func answer[Request, Reply any](ctx context.Context, s *requestServer, subject string, handle func(context.Context, Request) (Reply, error)) error {
	sub, err := bus.Handle(s.nc, subject, func(in bus.Incoming[Request, Reply]) {
		s.admit(func() {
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
	s.subs = append(s.subs, sub)
	return nil
}

// admit drops work that arrives after close, as a subscription's last message may.
func (s *requestServer) admit(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.answering.Go(work)
	}
}

// close returns once no request is being answered.
func (s *requestServer) close() {
	for _, sub := range s.subs {
		bus.Unsubscribe(sub)
	}
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.answering.Wait()
}
