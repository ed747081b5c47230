package planner

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/telemetry"
	"github.com/drover-fleet/drover/pkg/events"
)

// longBuckets suit work that takes from a moment to hours.
var longBuckets = []float64{0.1, 0.5, 1, 5, 15, 60, 300, 900, 1800, 3600, 5400, 14400}

// meters are a planner's metrics, which outlast its terms.
type meters struct {
	apps                          telemetry.Label
	releases, actions, cordons    *prometheus.CounterVec
	releaseSeconds, actionSeconds *prometheus.HistogramVec
	// active is nil while the planner stands by.
	active atomic.Pointer[term]
}

func newMeters(sink telemetry.Sink) *meters {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return sink.Metrics.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		return sink.Metrics.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: longBuckets}, labels)
	}
	m := &meters{
		releases:       counter("drover_releases_total", "Releases that have ended.", "app", "status"),
		actions:        counter("drover_actions_total", "Steps of releases that have ended.", "step", "status"),
		cordons:        counter("drover_cordon_changes_total", "Entries of cordon plans.", "change"),
		releaseSeconds: histogram("drover_release_duration_seconds", "How long releases took.", "status"),
		actionSeconds:  histogram("drover_action_duration_seconds", "How long the steps of releases took, drains among them.", "step"),
	}
	sink.Collect(m)
	return m
}

// expect shows an app's verdicts at zero, since Prometheus sees no increase in a
// series that begins at one.
func (m *meters) expect(app string) {
	for _, status := range []events.ReleaseStatus{events.Passed, events.Partial, events.Failed, events.Interrupted, events.Rejected} {
		m.releases.WithLabelValues(m.apps.Of(app), string(status))
	}
}

// count takes in the events of a committed decision.
func (m *meters) count(state *fleet.State, news []events.Event) {
	for _, e := range news {
		switch e.Type {
		case events.TypeReleaseChanged:
			m.expect(e.Scope)
		case events.TypeReleaseFinished:
			d, _ := events.As[events.ReleaseFinished](e)
			m.releases.WithLabelValues(m.apps.Of(d.App), string(d.Status)).Inc()
			if release := state.Release(d.Release); release != nil {
				m.releaseSeconds.WithLabelValues(string(d.Status)).Observe(e.Time.Sub(release.StartedAt).Seconds())
			}
		case events.TypeActionFinished:
			d, _ := events.As[events.ActionFinished](e)
			m.actions.WithLabelValues(string(d.Details.Step), string(d.Status)).Inc()
			m.actionSeconds.WithLabelValues(string(d.Details.Step)).Observe(d.DurationSeconds)
		case events.TypeCordonPlanned:
			d, _ := events.As[events.CordonPlanned](e)
			for change, entries := range map[string][]events.Cordon{
				"cordon": d.Cordon, "uncordon": d.Uncordon, "expired": d.Expired, "unknown": d.Unknown, "escalation": d.Escalations,
			} {
				m.cordons.WithLabelValues(change).Add(float64(len(entries)))
			}
		}
	}
}
