package provisioner

import (
	"context"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/bus/link"
	"github.com/drover-fleet/drover/internal/protocol"
)

const (
	checkerHeartbeat = 2 * time.Second
	checkerSilence   = 3 * checkerHeartbeat
)

// A checker is the provisioner's end of the link to its host's health checker.
type checker struct {
	targets *link.Feed[protocol.Target]

	mu       sync.Mutex
	verdicts link.Mirror[protocol.Verdict]
	heard    time.Time
}

// newChecker begins as if it had just heard from the health checker, so that one which is
// still starting is not reported as missing.
func newChecker() *checker {
	return &checker{targets: link.NewFeed[protocol.Target](), heard: time.Now()}
}

func (c *checker) silent() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.heard) > checkerSilence
}

// answerChecker makes the provisioner's half of an exchange. A verdict that the
// health checker has dropped still stands until it gives another.
func (h *host) answerChecker(_ context.Context, request link.Request[struct{}, protocol.Verdict]) (link.Reply[protocol.Target], error) {
	c := h.checker
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard = time.Now()
	for id, verdict := range c.verdicts.Apply(request.Page).Put {
		if in := h.instance(id); in != nil {
			in.inbox.judge(verdict)
		}
	}
	return link.Reply[protocol.Target]{Page: c.targets.Since(request.Seen), Seen: c.verdicts.Cursor(), Heartbeat: checkerHeartbeat}, nil
}

// wakeChecker tells the health checker of each change to its targets, until ctx ends.
func (h *host) wakeChecker(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-h.checker.targets.Changed():
			link.Checker(h.Host).Wake(h.Conn.NATS)
		}
	}
}
