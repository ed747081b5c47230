package telemetry

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
)

// maxText bounds each of a span's texts.
const maxText = 1024

// A Span is a piece of a release's work that has ended.
type Span struct {
	// Name is the same for all work of a kind.
	Name  string
	Start time.Time
	// These say what was worked on, and any may be empty.
	App, Resource, Instance, Host, Version string
	// Outcome is the status or state that the work ended in.
	Outcome, Reason string
	Failed          bool
}

// Tracing reports whether spans go anywhere.
func (s Sink) Tracing() bool { return s.tracer != nil }

// Record records a span that ends with e, as a child of the span of e's release.
// It does nothing for an event of no release.
func (s Sink) Record(e events.Event, span Span) {
	if s.tracer == nil || e.Release == "" {
		return
	}
	// The planner alone ends the release's span. Starting it here gets the same
	// ids and the same word from the sampler in every process.
	ctx, _ := s.tracer.Start(origin(e), "release")
	s.record(withIDs(ctx, e.Source+"\x00"+e.ID), e, span)
}

// RecordRelease records the span of the release that ends with e.
func (s Sink) RecordRelease(e events.Event, span Span) {
	if s.tracer != nil {
		s.record(origin(e), e, span)
	}
}

func (s Sink) record(ctx context.Context, e events.Event, span Span) {
	if span.Start.IsZero() || span.Start.After(e.Time) {
		span.Start = e.Time
	}
	_, recorded := s.tracer.Start(ctx, span.Name, trace.WithTimestamp(span.Start))
	for _, pair := range [][2]string{
		{"release", e.Release},
		{"app", span.App},
		{"resource", span.Resource},
		{"instance", span.Instance},
		{"host", span.Host},
		{"version", span.Version},
		{"outcome", span.Outcome},
		{"reason", span.Reason},
	} {
		if pair[1] != "" {
			recorded.SetAttributes(attribute.String("drover."+pair[0], text(pair[1])))
		}
	}
	if span.Failed {
		recorded.SetStatus(codes.Error, text(span.Reason))
	}
	recorded.End(trace.WithTimestamp(e.Time))
}

// text makes s fit for OTLP, which refuses a whole batch for one byte that is not UTF-8.
func text(s string) string { return strings.ToValidUTF8(plain.Clip(s, maxText), "\ufffd") }

// TraceID returns the log attribute that names the trace of e's release. For an
// event of no release it is empty, which a logger leaves out.
func TraceID(e events.Event) slog.Attr {
	if e.Release == "" {
		return slog.Attr{}
	}
	id := derive(e.Release).trace
	if caller := trace.SpanContextFromContext(origin(e)); caller.IsValid() {
		id = caller.TraceID()
	}
	return slog.String("trace_id", id.String())
}

// origin returns the context in which the span of e's release starts: under the
// span that asked for the release, or as a root if none did.
func origin(e events.Event) context.Context {
	ctx := withIDs(context.Background(), e.Release)
	asked := propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": e.TraceParent})
	if trace.SpanContextFromContext(asked).TraceID() == derive(e.Release).trace {
		// That is what an event gets for want of a traceparent, and names the root itself.
		return ctx
	}
	return asked
}

type ids struct {
	trace trace.TraceID
	span  trace.SpanID
}

// derive agrees with the traceparent that pkg/events makes up for a release.
func derive(seed string) ids {
	sum := sha256.Sum256([]byte(seed))
	return ids{trace.TraceID(sum[:16]), trace.SpanID(sum[16:24])}
}

// derivedIDs gives a span the ids that [withIDs] put in its context.
type derivedIDs struct{}

func withIDs(ctx context.Context, seed string) context.Context {
	return context.WithValue(ctx, derivedIDs{}, derive(seed))
}

func (key derivedIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	derived := ctx.Value(key).(ids)
	return derived.trace, derived.span
}

func (key derivedIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	return ctx.Value(key).(ids).span
}
