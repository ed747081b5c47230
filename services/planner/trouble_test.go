package planner

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/storage/store"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
)

func TestAStuckPlannerIsReplaced(t *testing.T) {
	for name, standby := range map[string]bool{"by a standby": true, "by itself": false} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.stuckAfter = 500 * time.Millisecond
			s.startPlanner()
			s.startHost()
			var stuck *term
			bustest.Eventually(t, "a term", func() bool {
				stuck = s.planner.meters.active.Load()
				return stuck != nil
			})
			if standby {
				s.startPlanner()
			}
			stuck.arrive(t.Context(), func(*batch) { <-t.Context().Done() })
			e := changed("1", events.ManifestChanged{Manifest: shop("a")})
			s.publish(e)
			s.verdict(e, 1, events.Passed)
		})
	}
}

func TestAPanicInADecisionEndsOnlyTheTerm(t *testing.T) {
	s := newStage(t)
	s.startPlanner()
	s.startHost()
	s.planner.meters.active.Load().submit(t.Context(), nil)
	e := changed("1", events.ManifestChanged{Manifest: shop("a")})
	s.publish(e)
	s.verdict(e, 1, events.Passed)
}

func TestAPlannerSaysWhyItCannotStore(t *testing.T) {
	for _, config := range []jetstream.StreamConfig{bus.StateStreamConfig(), bus.EventStream()} {
		t.Run(config.Name, func(t *testing.T) {
			s := newStage(t)
			s.startPlanner()
			s.startHost()
			limit := func(size int32) {
				config.MaxMsgSize = size
				_, err := s.conn.JetStream.UpdateStream(t.Context(), config)
				s.check(err)
			}
			trouble := func() string { return store.Trouble(t.Context(), s.conn) }
			limit(200)
			// With no headers, this is small enough to be stored, and is then rejected.
			const tiny = `{"specversion": "1.0", "id": "1", "source": "ci", "type": "drover.manifest.changed.v1", "data": {"manifest": {}}}`
			_, err := s.conn.JetStream.Publish(t.Context(), "drover.manifest.changed.shop", []byte(tiny))
			s.check(err)
			bustest.Eventually(t, "the trouble", func() bool {
				said := trouble()
				return strings.Contains(said, config.Name) && strings.Contains(said, "exceeds maximum")
			})
			limit(-1)
			s.verdict(changed("1", events.ManifestChanged{}), 1, events.Rejected)
			bustest.Eventually(t, "the trouble to end", func() bool { return trouble() == "" })
		})
	}
}
