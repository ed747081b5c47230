package telemetry

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/pkg/events"
)

const ciTrace, ciSpan = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"

// start starts a process with these variables and no other of OpenTelemetry's.
func start(t *testing.T, variables ...string) (*Process, error) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
			os.Unsetenv(name)
		}
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	p, err := Start(t.Context(), slog.New(slog.DiscardHandler))
	t.Cleanup(p.Close)
	return p, err
}

// release records a release as the planner does, and a child as a subscriber would.
func release(t rapid.TB, p *Process, id, traceParent string) (tracetest.SpanStubs, events.Event) {
	recorder := tracetest.NewSpanRecorder()
	p.spans = recorder
	e := events.New("/test", "1", time.Now(), events.ReleaseFinished{App: "shop"})
	e.Release, e.TraceParent = id, traceParent
	p.Sink("planner", "").RecordRelease(e, Span{Name: "release"})
	text, err := json.Marshal(e)
	if err == nil {
		err = json.Unmarshal(text, &e)
	}
	if err != nil {
		t.Fatal(err)
	}
	p.Sink("provisioner", "a").Record(e, Span{Name: "child", Failed: true, Reason: "bad \xff byte"})
	return tracetest.SpanStubsFromReadOnlySpans(recorder.Ended()), e
}

func TestSpansConnectWhateverTheTraceParent(t *testing.T) {
	p, _ := start(t)
	rapid.Check(t, func(t *rapid.T) {
		const asked = "00-" + ciTrace + "-" + ciSpan + "-01"
		given := rapid.SampledFrom([]string{"", asked, asked[:40], "00-" + strings.Repeat("0", 32) + "-" + ciSpan + "-01"}).Draw(t, "traceparent")
		spans, e := release(t, p, rapid.StringMatching(`r-[a-z0-9]{12}`).Draw(t, "release"), given)
		if len(spans) != 2 {
			t.Fatalf("got %d spans", len(spans))
		}
		root, child := spans[0].SpanContext, spans[1]
		if !child.Parent.Equal(root) || child.SpanContext.SpanID() == root.SpanID() || TraceID(e).Value.String() != root.TraceID().String() {
			t.Errorf("the release is %v, its child %+v, and the log says %s", root, child, TraceID(e))
		}
		if child.Status.Code != codes.Error || child.Status.Description != "bad \ufffd byte" {
			t.Errorf("the child's status is %+v", child.Status)
		}
		if parent := spans[0].Parent; given == asked && (parent.TraceID().String() != ciTrace || parent.SpanID().String() != ciSpan) || given != asked && parent.IsValid() {
			t.Errorf("the release's parent is %v", parent)
		}
		if want := fmt.Sprintf("00-%s-%s-01", root.TraceID(), root.SpanID()); given == "" && e.TraceParent != want {
			t.Errorf("events carry %s, and the release's span is %s", e.TraceParent, want)
		}
	})
}

func TestATraceIsSampledWholeOrNotAtAll(t *testing.T) {
	p, _ := start(t, "OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.5")
	sizes := map[int]int{}
	for n := range 40 {
		spans, _ := release(t, p, "r-"+strconv.Itoa(n), "")
		sizes[len(spans)]++
	}
	if sizes[0] == 0 || sizes[1] > 0 || sizes[2] == 0 {
		t.Errorf("traces by their number of spans: %v", sizes)
	}
	if spans, _ := release(t, p, "r-1", "00-"+ciTrace+"-"+ciSpan+"-00"); len(spans) > 0 {
		t.Errorf("a trace that its caller does not sample has %d spans", len(spans))
	}
}

func TestSettings(t *testing.T) {
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	endpoint := "OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL
	for variables, want := range map[string]string{
		"":                                      "off",
		endpoint + " OTEL_SDK_DISABLED=true":    "off",
		endpoint + " OTEL_TRACES_EXPORTER=none": "off",
		endpoint:                                "on",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + collector.URL: "on",
		endpoint + " OTEL_EXPORTER_OTLP_PROTOCOL=grpc":        "on",
		endpoint + " OTEL_EXPORTER_OTLP_PROTOCOL=udp":         "use http/protobuf",
		endpoint + " OTEL_TRACES_EXPORTER=zipkin":             "use otlp or none",
		strings.Replace(endpoint, "http://", "", 1):           "must be a URL",
	} {
		p, err := start(t, strings.Fields(variables)...)
		got := map[bool]string{true: "on", false: "off"}[p.Sink("planner", "").Tracing()]
		if err != nil && len(want) > len("off") && strings.Contains(err.Error(), want) {
			continue
		}
		if err != nil || got != want {
			t.Errorf("%s: tracing is %s with error %v, want %q", variables, got, err, want)
		}
	}
}

func TestACollectorThatIsDownHoldsNobodyUp(t *testing.T) {
	giveUp := make(chan struct{})
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-giveUp
		w.WriteHeader(http.StatusInternalServerError)
	}))
	defer collector.Close()
	p, err := start(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_EXPORTER_OTLP_TIMEOUT=3600000",
		"OTEL_BSP_EXPORT_TIMEOUT=3600000", "OTEL_BSP_MAX_QUEUE_SIZE=2", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1")
	if err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	p.log = slog.New(slog.NewTextHandler(&log, nil))
	// These are more than can wait, and the collector hangs until all are recorded.
	sink := p.Sink("planner", "")
	for n := range 20 {
		sink.Record(events.Event{Release: "r-1", ID: strconv.Itoa(n)}, Span{Name: "start"})
	}
	close(giveUp)
	if err := p.spans.Shutdown(t.Context()); err != nil || !strings.Contains(log.String(), "cannot export traces") {
		t.Errorf("the log is %q: %v", log.String(), err)
	}
}

func TestTracingThatIsOffAllocatesNothing(t *testing.T) {
	p, _ := start(t)
	sink, e := p.Sink("planner", ""), events.Event{Release: "r-1"}
	if n := testing.AllocsPerRun(100, func() { sink.Record(e, Span{Name: "start"}) }); n > 0 {
		t.Errorf("a span takes %v allocations", n)
	}
}

func TestMetricsNeedAToken(t *testing.T) {
	p, _ := start(t)
	other := func(_ context.Context, token string) bool { return token == "other" }
	for _, c := range []struct {
		token, header string
		want          int
	}{
		{"key", "Bearer key", 200},
		{"key", "bearer key", 200},
		{"", "Bearer other", 200},
		{"key", "", 401},
		{"key", "Bearer ke", 401},
		{"key", "Basic key", 401},
		{"", "Bearer ", 401},
		{"", "", 401},
	} {
		request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		request.Header.Set("Authorization", c.header)
		p.Handler(c.token, other).ServeHTTP(response, request)
		if response.Code != c.want || strings.Contains(response.Body.String(), "drover_build_info") != (c.want == http.StatusOK) {
			t.Errorf("%+v: got %d %.80q", c, response.Code, response.Body)
		}
	}
}

func TestLabelsAreBounded(t *testing.T) {
	var label Label
	values := map[string]bool{}
	for n := range 3 * maxLabelValues {
		values[label.Of(strconv.Itoa(n))] = true
	}
	if len(values) != maxLabelValues+1 || !values[overflow] || label.Of("0") != "0" {
		t.Errorf("there are %d values, and the first is now %s", len(values), label.Of("0"))
	}
}
