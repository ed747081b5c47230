package api

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/auth/token"
)

const (
	// recheckEvery is how often the token of a request that stays open is looked up again.
	recheckEvery = time.Second
	// maxOpen bounds the requests that stay open. Most take a consumer of the
	// event stream, which allows 1,000 in all.
	maxOpen = 256
	// maxOpenPerToken keeps one token from shutting the others out.
	maxOpenPerToken = maxOpen / 2
)

// openRequests counts the requests that stay open.
type openRequests struct {
	mu      sync.Mutex
	all     int
	byToken map[string]int
}

func (s *openRequests) take(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == maxOpen || s.byToken[name] == maxOpenPerToken {
		return problemf(http.StatusTooManyRequests, "the limit is %d open streams, and %d for one token", maxOpen, maxOpenPerToken)
	}
	s.all++
	s.byToken[name]++
	return nil
}

func (s *openRequests) free(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all--
	if s.byToken[name]--; s.byToken[name] == 0 {
		delete(s.byToken, name)
	}
}

// keepOpen runs the part of a request that stays open. Its context also ends when
// the token is revoked or the server stops.
func (s *server) keepOpen(c *call, run func(context.Context) error) error {
	if err := s.openRequests.take(c.token.Name); err != nil {
		return err
	}
	defer s.openRequests.free(c.token.Name)
	ctx, cancel := context.WithCancelCause(c.Context())
	defer context.AfterFunc(s.running, func() { cancel(errors.New("the API is stopping")) })()
	stop := every(ctx, recheckEvery, func() {
		if _, err := s.tokens.Verify(ctx, c.secret); errors.Is(err, token.ErrInvalid) {
			cancel(err)
		}
	})
	defer stop()
	defer cancel(nil)
	err := run(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// every calls do at each period until ctx ends or stop returns.
func every(ctx context.Context, period time.Duration, do func()) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(period):
				do()
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
