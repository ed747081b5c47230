package healthcheck

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/telemetry"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/services/healthcheck/internal/judge"
)

var outcomeNames = map[judge.Outcome]string{judge.Passed: "passed", judge.Failed: "failed", judge.Unknown: "unknown"}

// metrics are a checker's metrics.
type metrics struct {
	apps    telemetry.Label
	probes  *prometheus.CounterVec
	seconds prometheus.Histogram
}

func newMetrics(sink telemetry.Sink) *metrics {
	return &metrics{
		probes: sink.Metrics.NewCounterVec(prometheus.CounterOpts{Name: "drover_probes_total", Help: "Probes of instances."}, []string{"app", "outcome"}),
		seconds: sink.Metrics.NewHistogram(prometheus.HistogramOpts{
			Name: "drover_probe_duration_seconds", Help: "How long probes took.", Buckets: []float64{0.001, 0.005, 0.025, 0.1, 0.5, 1, 5, 30},
		}),
	}
}

func (m *metrics) count(target *protocol.Target, outcome judge.Outcome, began time.Time) {
	app := target.App
	if target.Temporary {
		app = "_rehearsal" // Each has a new name, and they would use up the label's values.
	}
	m.probes.WithLabelValues(m.apps.Of(app), outcomeNames[outcome]).Inc()
	m.seconds.Observe(time.Since(began).Seconds())
}

// trace records the startup of an instance's first run. Its later health is no
// part of the release that made it.
func (c *checker) trace(e events.Event, target *protocol.Target, t judge.Transition) {
	if t.From == events.Starting && target.Run <= 1 {
		c.Telemetry.Record(e, telemetry.Span{
			Name: "health.startup", Start: target.StartedAt,
			App: target.App, Resource: target.Resource, Instance: target.Instance, Host: c.Host,
			Outcome: string(t.To), Reason: t.Reason, Failed: t.To == events.Unhealthy,
		})
	}
}
