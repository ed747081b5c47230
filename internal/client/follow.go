package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/report"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/events"
)

const (
	// reporterPatience is how long a finished release waits for its report's files.
	reporterPatience = 5 * time.Second
	resubscribeAfter = 250 * time.Millisecond
)

// errDone ends a subscription that has what it came for.
var errDone = errors.New("done")

// Find returns the trail of a release, even one that the planner has yet to see.
func (c Client) Find(ctx context.Context, release string) (Trail, error) {
	state, err := c.State(ctx)
	if err != nil {
		return Trail{}, err
	}
	if r := state.Release(release); r != nil {
		return Trail{Release: release, App: r.App, After: r.Cursor}, nil
	}
	var trail Trail
	prefix := events.Subject(events.TypeManifestChanged, "")
	unread := events.Subscription{Subjects: []string{prefix + "*"}, FromSequence: state.Meta.Cursor + 1, StopAtEnd: true}
	err = c.Events.Subscribe(ctx, unread, func(e events.Event) error {
		if events.ReleaseID(e.Source, e.ID) != release {
			return nil
		}
		trail = Trail{Release: release, App: strings.TrimPrefix(e.ReceivedOn, prefix), After: e.Sequence}
		return errDone
	})
	switch {
	case errors.Is(err, errDone):
		return trail, nil
	case err == nil, errors.Is(err, jetstream.ErrStreamNotFound):
		err = UnknownError{fmt.Errorf("there is no release %.80q; `drover releases` lists them", release)}
	}
	return trail, err
}

// Report returns a release's report as it stands. It is folded from the events
// while they are kept, so it needs no reporter and is never behind.
func (c Client) Report(ctx context.Context, trail Trail) (*report.Report, error) {
	stored, err := report.Load(ctx, c.JetStream, trail.Release)
	if err != nil && !errors.Is(err, report.ErrNotFound) {
		return nil, err
	}
	if stored != nil && stored.Status.Ended() && len(stored.Cleanup.Draining) == 0 {
		return stored, nil
	}
	r := stored
	if r == nil {
		r = &report.Report{}
	}
	sub := events.Subscription{Subjects: report.Subjects(trail.App), FromSequence: trail.After + 1, StopAtEnd: true}
	err = c.Events.Subscribe(ctx, sub, func(e events.Event) error {
		if e.Release == trail.Release {
			return r.Apply(e)
		}
		return nil
	})
	if err == nil && r.Status == "" {
		pending := events.ReleaseChanged{
			Release: trail.Release, App: trail.App, Kind: events.Apply, Status: events.Pending, WaitingFor: []string{"the planner"},
		}
		e := events.New("", "", time.Time{}, pending)
		e.Release = trail.Release
		err = r.Apply(e)
	}
	return r, err
}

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

// Follow returns a release's report once it has ended. It waits through a lost
// connection, and if ctx ends first it returns what there is with the error.
func (c Client) Follow(ctx context.Context, trail Trail, f Follower) (*report.Report, error) {
	r := &report.Report{}
	if stored, err := report.Load(ctx, c.JetStream, trail.Release); err == nil && stored.Status.Ended() {
		if r = stored; f.satisfied(r) {
			return r, nil
		}
	}
	subjects := append(report.Subjects(trail.App), events.Subject(events.TypeCordonPlanned, trail.App))
	sub := events.Subscription{Subjects: subjects, FromSequence: trail.After + 1}
	for {
		err := c.Events.Subscribe(ctx, sub, func(e events.Event) error {
			if sub.FromSequence = e.Sequence + 1; e.Release != trail.Release || r.Apply(e) != nil {
				return nil
			}
			if f.Progress(e); f.satisfied(r) {
				return errDone
			}
			return nil
		})
		if errors.Is(err, errDone) {
			c.awaitReporter(ctx, trail)
			return r, nil
		}
		select {
		case <-ctx.Done():
			return r, context.Cause(ctx)
		case <-time.After(resubscribeAfter):
		}
	}
}

// awaitReporter gives a running reporter a moment to write its files, so that a
// script can read them as soon as the release is reported over. The caller has
// the report either way.
func (c Client) awaitReporter(ctx context.Context, trail Trail) {
	ctx, cancel := context.WithTimeout(ctx, reporterPatience)
	defer cancel()
	if _, err := bus.Call[wire.Pong](ctx, c.NATS, wire.SubjectReporterPing, struct{}{}); err != nil {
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
