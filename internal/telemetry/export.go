package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/drover-fleet/drover/internal/version"
)

// otlpSetting returns a setting for traces, or else the one for all signals.
func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// newExporter reads the variables that the SDK leaves to its caller. It returns
// nil if they ask for no traces.
func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	kind, endpoint := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER")), otlpSetting("ENDPOINT")
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), kind == "none", kind == "" && endpoint == "":
		return nil, nil
	case kind != "" && kind != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %.80q: use otlp or none", kind)
	}
	// The exporters would fall back on their default address, and say nothing.
	if u, err := url.Parse(endpoint); endpoint != "" && (err != nil || u.Host == "") {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT, or its TRACES form, must be a URL such as http://collector:4318")
	}
	switch protocol := otlpSetting("PROTOCOL"); protocol {
	case "", "http/protobuf", "http/json":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %.80q: use http/protobuf, http/json or grpc", protocol)
	}
}

// newTracer gives each service a resource of its own, so that a trace looks the
// same whether they share a process or not.
func (p *Process) newTracer(service, host string) trace.Tracer {
	identity := []attribute.KeyValue{attribute.String("service.name", "drover-"+service), attribute.String("service.version", version.String())}
	if host != "" {
		identity = append(identity, attribute.String("host.name", host))
	}
	// The provider lets OTEL_RESOURCE_ATTRIBUTES add to a resource, but not overrule it.
	described, err := resource.New(context.Background(), resource.WithAttributes(identity...), resource.WithFromEnv(), resource.WithTelemetrySDK())
	if err != nil {
		p.complain(err)
	}
	return sdktrace.NewTracerProvider(
		sdktrace.WithResource(described), sdktrace.WithSpanProcessor(p.spans), sdktrace.WithIDGenerator(derivedIDs{}),
	).Tracer("github.com/drover-fleet/drover")
}
