package test

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/drover-fleet/drover/test/rig"
	"github.com/drover-fleet/drover/test/stage"
)

// A collector receives OTLP.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans []span
}

type span struct {
	// name is such as "drover-planner: start".
	name, release, trace, id, parent string
	failed                           bool
}

func attribute(all []*commonpb.KeyValue, key string) string {
	for _, pair := range all {
		if pair.Key == key {
			return pair.Value.GetStringValue()
		}
	}
	return ""
}

func (c *collector) Export(_ context.Context, request *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, service := range request.ResourceSpans {
		for _, scope := range service.ScopeSpans {
			for _, s := range scope.Spans {
				c.spans = append(c.spans, span{
					name: attribute(service.Resource.Attributes, "service.name") + ": " + s.Name, release: attribute(s.Attributes, "drover.release"),
					trace: hex.EncodeToString(s.TraceId), id: hex.EncodeToString(s.SpanId), parent: hex.EncodeToString(s.ParentSpanId),
					failed: s.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR,
				})
			}
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request collectorpb.ExportTraceServiceRequest
	body, err := io.ReadAll(r.Body)
	if err != nil || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &request) != nil {
		http.Error(w, "not OTLP", http.StatusBadRequest)
		return
	}
	_, _ = c.Export(r.Context(), &request)
}

// await waits for a release to have spans of these names. It checks that all its
// spans are in one trace and below the release's own, which it returns.
func (c *collector) await(t *testing.T, release string, names ...string) (top span, all []span) {
	t.Helper()
	const topName = "drover-planner: release shop"
	for _, name := range append(names, topName) {
		rig.Await(t, "the span "+name, func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			all = slices.DeleteFunc(slices.Clone(c.spans), func(s span) bool { return s.release != release })
			n := slices.IndexFunc(all, func(s span) bool { return s.name == name })
			if n >= 0 {
				top = all[n]
			}
			return n >= 0
		})
	}
	ids := map[string]bool{}
	for _, s := range all {
		if ids[s.id] || s.trace != top.trace || s != top && s.parent != top.id {
			t.Errorf("%+v is a repeat, or is not below %+v", s, top)
		}
		ids[s.id] = true
	}
	return top, all
}

var spansOfAStart = []string{
	"drover-planner: start", "drover-provisioner: instance.prepare", "drover-provisioner: instance.launch",
	"drover-healthcheck: health.startup", "drover-reporter: report.write",
}

func TestOneTraceRunsFromCIThroughSeparateServices(t *testing.T) {
	t.Parallel()
	const ciTrace, ciSpan = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	var c collector
	server := httptest.NewServer(&c)
	t.Cleanup(server.Close)
	f := rig.New(t)
	f.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	f.Setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
	f.StartNATS()
	planner := f.Serve("planner")
	f.Serve("reporter")
	f.Serve("provisioner", "--host", "a")
	f.Serve("healthcheck", "--host", "a")
	f.AwaitHost("a", "online")

	// The planner that ends the release is not the one that began it.
	f.Setenv("TRACEPARENT", "00-"+ciTrace+"-"+ciSpan+"-01")
	lift := f.Cue(stage.Hold)
	release := f.App(rig.Web).Begin("v1")
	f.AwaitStart()
	planner.Signal(syscall.SIGTERM).Exits(passed)
	planner = f.Start("serve", "planner", "--log-format", "json")
	lift()
	f.Report(passed, "wait", release)

	if top, _ := c.await(t, release, spansOfAStart...); top.trace != ciTrace || top.parent != ciSpan || top.failed {
		t.Errorf("the release's span is %+v", top)
	}
	planner.AwaitOutput(`"status":"passed","reason":"","trace_id":"` + ciTrace + `"`)
}

func TestAReleaseWithNoTraceParentHasARoot(t *testing.T) {
	t.Parallel()
	var c collector
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	server := grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(server, &c)
	go server.Serve(listener) //nolint:errcheck // It ends with Stop.
	t.Cleanup(server.Stop)
	f := rig.New(t)
	f.Setenv("TRACEPARENT", "")
	f.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String())
	f.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
	f.Setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
	f.Up(1)

	shop := f.App(rig.Web)
	first, _ := c.await(t, shop.Apply(passed, "v1").Release, spansOfAStart...)
	second, _ := c.await(t, f.Report(passed, "restart", "shop").Release,
		append(slices.Clone(spansOfAStart), "drover-planner: stop", "drover-provisioner: instance.stop")...)
	f.Cue(stage.Crash, "v2")
	third, all := c.await(t, shop.Apply(failed, "v2").Release, "drover-planner: start", "drover-provisioner: instance.run")

	wantList(t, "the releases' parents", []string{first.parent, second.parent, third.parent}, "", "", "")
	if first.trace == second.trace || second.trace == third.trace {
		t.Errorf("releases share a trace: %+v, %+v, %+v", first, second, third)
	}
	var failures []string
	for _, s := range all {
		if s.failed {
			failures = append(failures, s.name)
		}
	}
	wantText(t, strings.Join(failures, "\n"), "release shop", "drover-planner: start", "instance.run")
}
