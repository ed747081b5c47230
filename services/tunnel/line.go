package tunnel

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/bus/wait"
	"github.com/drover-fleet/drover/internal/protocol"
)

var (
	errNoPlan  = errors.New("its tunnel service has yet to hear from the planner; see its log")
	errNoEnd   = errors.New("that gateway takes none; start it with --tunnel-addr")
	errDialing = errors.New("there is no answer yet")
)

// A line is one tunnel after another to the same gateway.
type line struct {
	end protocol.TunnelEnd
	log *slog.Logger
	// cut ends the line and its connections.
	cut func()

	mu  sync.Mutex
	err error
}

// down returns why the line has no tunnel now, or nil.
func (l *line) down() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *line) setDown(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = err
}

func (s *service) startLine(ctx context.Context, gateway string, end protocol.TunnelEnd) *line {
	if end == (protocol.TunnelEnd{}) {
		s.Log.Warn("cannot open a tunnel", "gateway", gateway, "error", errNoEnd)
		return &line{cut: func() {}, err: errNoEnd}
	}
	ctx, cut := context.WithCancel(ctx)
	l := &line{end: end, log: s.Log.With("gateway", gateway, "address", end.Address), cut: cut, err: errDialing}
	s.running.Go(func() { s.keep(ctx, l) })
	return l
}

// keep dials again and again, until the service leaves or ctx ends.
func (s *service) keep(ctx context.Context, l *line) {
	dialing, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(s.leaving, stop)()
	// The longest wait is short, as requests wait for the tunnel of a gateway that is back.
	retry := wait.Backoff{First: 25 * time.Millisecond, Longest: 2 * time.Second, Jitter: 0.5}
	for {
		t, err := s.spoke.Open(dialing, l.end.Address, l.end.Key)
		if err == nil {
			l.log.Info("the tunnel is open")
			l.setDown(nil)
			opened := time.Now()
			err = t.Serve(ctx, s.leaving.Done())
			if time.Since(opened) > retry.Longest {
				retry.Reset()
			}
		}
		l.setDown(err)
		switch {
		case dialing.Err() != nil, s.leaving.Err() != nil:
			return
		case t != nil:
			l.log.Warn("the tunnel is lost", "error", err)
		case retry.WorthReporting():
			// Until then, the gateway may just not have heard of this host.
			l.log.Warn("cannot open a tunnel; still trying", "error", err)
		}
		if !wait.For(dialing, retry.Next()) {
			return
		}
	}
}
