package planner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/draft"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/pkg/events"
)

// A releaseLog is what the event stream says of releases. A recovery needs it so that each
// gets exactly one verdict: whoever follows a release that the state has lost, or a manifest
// that is passed over, would otherwise wait for ever.
type releaseLog struct {
	// apps holds the app of each release that was asked for or begun.
	apps  map[string]string
	ended map[string]bool
	// manifests holds the release that each manifest asked for, by sequence.
	manifests map[uint64]string
}

// readReleaseLog reads the events up to a sequence. If it cannot, the log has no open release.
func (t *term) readReleaseLog(ctx context.Context, last uint64) releaseLog {
	ctx, cancel := context.WithTimeout(ctx, evidenceTimeout)
	defer cancel()
	log := releaseLog{apps: map[string]string{}, ended: map[string]bool{}, manifests: map[uint64]string{}}
	subscription := events.Subscription{FromSequence: 1, StopAtEnd: true}
	for _, eventType := range []string{events.TypeManifestChanged, events.TypeMessageRefused, events.TypeReleaseChanged, events.TypeReleaseFinished} {
		subscription.Subjects = append(subscription.Subjects, events.Subject(eventType, ">"))
	}
	err := t.Conn.Events.Subscribe(ctx, subscription, func(e events.Event) error {
		if e.Sequence <= last {
			log.note(e)
		}
		return nil
	})
	if err != nil {
		t.Log.Warn("cannot tell which releases were left without a verdict", "error", err)
		clear(log.apps)
	}
	return log
}

func (l releaseLog) note(news ...events.Event) {
	for _, e := range news {
		switch e.Type {
		case events.TypeManifestChanged:
			app := e.ReceivedOn[min(len(e.ReceivedOn), len(events.Subject(e.Type, ""))):]
			if release := events.ReleaseID(e.Source, e.ID); l.apps[release] == "" && names.Valid(app) {
				l.apps[release], l.manifests[e.Sequence] = app, release
			}
		case events.TypeMessageRefused:
			if refused, err := events.As[events.MessageRefused](e); err == nil {
				delete(l.apps, l.manifests[refused.Sequence])
			}
		case events.TypeReleaseChanged:
			if changed, err := events.As[events.ReleaseChanged](e); err == nil {
				l.apps[changed.Release] = changed.App
			}
		case events.TypeReleaseFinished:
			l.ended[e.Release] = true
		}
	}
}

// settle returns the events of the decision that begins a recovery, less those about releases
// that had ended, and with a verdict for each release that the state will not give one.
func (l releaseLog) settle(state *fleet.State, news []events.Event, cause string) []events.Event {
	news = slices.DeleteFunc(news, func(e events.Event) bool { return l.ended[e.Release] })
	l.note(news...)
	for _, id := range slices.Sorted(maps.Keys(l.apps)) {
		verdict := events.ReleaseFinished{
			Release: id, App: l.apps[id], Status: events.Interrupted,
			Reason: cause + ", and this release with it; ask for it again once the fleet has recovered",
		}
		switch release := state.Release(id); {
		case l.ended[id], release != nil && !release.Status.Ended():
			continue
		case release != nil:
			verdict.Status, verdict.Reason, verdict.RolledBack, verdict.LeftOut = release.Status, release.Reason, release.RolledBack, release.LeftOut
		}
		e := events.New(draft.Source, fmt.Sprintf("%s-%d", id, state.Meta.Term), time.Now(), verdict)
		e.Release = id
		news = append(news, e)
	}
	return news
}
