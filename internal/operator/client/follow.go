package client

import (
	"context"
	"errors"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/pkg/events"
)

const (
	// reporterTimeout is how long a finished release waits for its report's files.
	reporterTimeout  = 5 * time.Second
	resubscribeAfter = 250 * time.Millisecond
)

// errDone ends a subscription that has what it came for.
var errDone = errors.New("done")

// A Follower says how far to follow a release.
type Follower struct {
	// Drained goes on until the release's old instances have stopped.
	Drained bool
	// Progress is called with each of the release's events.
	Progress func(events.Event)
}

func (f Follower) satisfied(r *report.Report) bool {
	return r.Status.Ended() && (!f.Drained || len(r.Cleanup.Draining) == 0)
}

// A Source is a fleet in which a release can be followed.
type Source interface {
	Report(context.Context, Trail) (*report.Report, error)
	Subscribe(context.Context, Filter, func(events.Event) error) error
}

// followed lists the types of the events that tell how a release goes.
var followed = []string{
	events.TypeReleaseChanged, events.TypePlanCreated, events.TypeInventoryTaken, events.TypeActionFinished,
	events.TypeReleaseFinished, events.TypeCordonPlanned, events.TypeMessageRefused,
}

// Follow returns a release's report once it has ended. It waits through a lost
// connection, and if ctx ends first it returns what there is with the error.
func (f Follower) Follow(ctx context.Context, source Source, trail Trail) (*report.Report, error) {
	r := &report.Report{}
	if trail.Written {
		if stored, err := source.Report(ctx, trail); err == nil {
			r = stored
		}
	}
	filter := Filter{Types: followed, App: trail.App, From: trail.After + 1}
	for !f.satisfied(r) {
		err := source.Subscribe(ctx, filter, func(e events.Event) error {
			filter.From = e.Sequence + 1
			if refused, err := events.As[events.MessageRefused](e); err == nil && trail.Unread && refused.Sequence == trail.After {
				return protocol.Conflict.Errorf("the planner set the event aside: %s", refused.Reason)
			}
			if e.Release == trail.Release && r.Apply(e) == nil {
				f.Progress(e)
			}
			if f.satisfied(r) {
				return errDone
			}
			return nil
		})
		if errors.Is(err, errDone) {
			break
		}
		if protocol.Refused(err) {
			return r, err
		}
		select {
		case <-ctx.Done():
			return r, context.Cause(ctx)
		case <-time.After(resubscribeAfter):
		}
	}
	return r, nil
}

// Follow is [Follower.Follow] in this fleet.
func (c Client) Follow(ctx context.Context, trail Trail, f Follower) (*report.Report, error) {
	r, err := f.Follow(ctx, c, trail)
	if err == nil && !trail.Written {
		c.awaitReporter(ctx, trail)
	}
	return r, err
}

// awaitReporter gives a running reporter a moment to write its files, so that a
// script can read them as soon as the release is reported over. The caller has
// the report either way.
func (c Client) awaitReporter(ctx context.Context, trail Trail) {
	ctx, cancel := context.WithTimeout(ctx, reporterTimeout)
	defer cancel()
	if _, err := bus.Ping(ctx, c.NATS, bus.SubjectReporterPing); err != nil {
		return
	}
	sub := events.Subscription{Subjects: []string{events.Subject(events.TypeReportWritten, trail.App)}, FromSequence: trail.After + 1}
	_ = c.Events.Subscribe(ctx, sub, func(e events.Event) error {
		if e.Release == trail.Release {
			return errDone
		}
		return nil
	})
}
