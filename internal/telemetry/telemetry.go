// Package telemetry is how a process shows what it does: OpenTelemetry traces,
// Prometheus metrics, and trace ids for its log.
//
// No span is ever held open. Each is recorded whole, from the event that ends it,
// with ids that are derived from that event and its release. Spans thus connect
// across processes and restarts, and nothing has to be passed along for them but
// the traceparent that events carry anyway.
package telemetry

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/drover-fleet/drover/internal/version"
)

// flushTimeout keeps a collector that is down from holding up an exit.
const flushTimeout = 3 * time.Second

// A Process gathers the telemetry of the services that run in one process.
type Process struct {
	registry *prometheus.Registry
	// spans is nil unless traces are exported.
	spans sdktrace.SpanProcessor
	log   *slog.Logger
}

// Start begins to export traces if the OTEL_* variables ask for that.
func Start(ctx context.Context, log *slog.Logger) (*Process, error) {
	p := &Process{registry: prometheus.NewRegistry(), log: log}
	p.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promauto.With(p.registry).NewGauge(prometheus.GaugeOpts{
		Name: "drover_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)

	exporter, err := newExporter(ctx)
	if exporter != nil && err == nil {
		otel.SetErrorHandler(otel.ErrorHandlerFunc(p.complain))
		p.spans = sdktrace.NewBatchSpanProcessor(exporter)
	}
	return p, err
}

func (p *Process) complain(err error) { p.log.Warn("cannot export traces", "error", err) }

// Close sends the spans that are still waiting.
func (p *Process) Close() {
	if p.spans == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := p.spans.Shutdown(ctx); err != nil {
		p.complain(err)
	}
}

// A Sink takes one service's spans and metrics. The zero Sink drops them.
type Sink struct {
	// Metrics makes metrics that are served at /metrics.
	Metrics    promauto.Factory
	registerer prometheus.Registerer
	tracer     trace.Tracer
}

// Sink returns the sink of a service, which belongs to host unless that is "".
func (p *Process) Sink(service, host string) Sink {
	s := Sink{registerer: p.registry}
	if host != "" {
		s.registerer = prometheus.WrapRegistererWith(prometheus.Labels{"host": host}, p.registry)
	}
	s.Metrics = promauto.With(s.registerer)
	if p.spans != nil {
		s.tracer = p.newTracer(service, host)
	}
	return s
}

// Collect has a collector asked for its metrics at each scrape.
func (s Sink) Collect(c prometheus.Collector) {
	if s.registerer != nil {
		s.registerer.MustRegister(c)
	}
}
