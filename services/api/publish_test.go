package api

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/cloudevents/sdk-go/v2/binding"
	ce "github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/operator/rest"
	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// stored returns the events in the stream.
func (r *rig) stored() (all []events.Event) {
	must(r.t, r.conn.Events.Subscribe(r.t.Context(), events.Subscription{FromSequence: 1, StopAtEnd: true}, func(e events.Event) error {
		all = append(all, e)
		return nil
	}))
	return all
}

func TestTheSDKPublishesInBothModesAndARepeatIsTheSameRelease(t *testing.T) {
	r := start(t)
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	e := ce.New()
	e.SetID("build 7")
	e.SetSource("/ci")
	e.SetType(events.TypeManifestChanged)
	// These two are the fleet's to set.
	e.SetSubject("blog")
	e.SetExtension("release", "r-blog")
	must(t, e.SetData(rest.JSON, []byte(`{"manifest": `+manifestOf("shop", "p")+`}`)))
	want := events.ReleaseID("/ci", "build 7")
	for _, structured := range []bool{false, true} {
		ctx := binding.WithForceBinary(t.Context())
		if structured {
			ctx = binding.WithForceStructured(t.Context())
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url+"/v1/events", nil)
		must(t, err)
		must(t, cehttp.WriteRequest(ctx, binding.ToMessage(&e), request))
		request.Header.Set("Authorization", "Bearer "+r.secrets["shop"])
		request.Header.Set("Traceparent", trace)
		response, err := r.http.Do(request)
		must(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode != http.StatusAccepted || response.Header.Get("Location") != "/v1/releases/"+want {
			t.Fatalf("structured %v: %s, %s, %v", structured, response.Status, body, err)
		}
	}
	if all := r.stored(); len(all) != 1 || all[0].ReceivedOn != "drover.manifest.changed.shop" || all[0].Release != want || all[0].TraceParent != trace {
		t.Errorf("stored %+v", all)
	}
	wantText(t, r.want(200, "shop", "GET /v1/releases/"+want+"?wait=10ms", ""), `"status":"pending"`, "the planner")
	wantText(t, r.want(200, "shop", "GET /v1/releases/"+want, "", "Accept", rest.Markdown), "## ⏳ `shop`: release pending")
	r.want(409, "blog", "POST /v1/events", event("build 7", `"manifest": `+manifestOf("blog", "p")))
}

func TestAnEventsIDCannotBeUsedForOtherData(t *testing.T) {
	r := start(t)
	inline := `"manifest": ` + manifestOf("shop", "p")
	digest, err := artifact.PutBytes(t.Context(), r.conn.JetStream, []byte("resources: {web: {env: {PASSWORD: p}, command: serve}}\napp: shop"))
	must(t, err)
	try := func() {
		t.Helper()
		r.want(202, "shop", "POST /v1/events", event("1", inline))
		r.want(202, "shop", "POST /v1/events", event("1", `"manifest_ref": "sha256:`+digest+`"`))
		for _, other := range []string{`"manifest": ` + manifestOf("shop", "q"), inline + `, "only": ["web"]`, inline + `, "source": {"commit": "c"}`} {
			wantText(t, r.want(409, "shop", "POST /v1/events", event("1", other)), "with other data", `"kind":"conflict"`)
		}
		if all := r.stored(); len(all) != 1 {
			t.Errorf("stored %+v", all)
		}
	}
	try() // No planner has read the event.

	// A release from before fingerprints has none.
	r.state.Put(&fleet.Release{ID: events.ReleaseID("/ci", "1"), App: "shop", Kind: events.Apply, Status: events.Passed, Cursor: 1})
	r.state.Meta.Cursor = 1
	r.state.Put(r.state.Meta)
	r.commit()
	try()
}

func TestOfRivalEventsWithOneIDOnlyTheFirstIsAccepted(t *testing.T) {
	r := start(t)
	statuses := make([]int, 8)
	var posts sync.WaitGroup
	for n := range statuses {
		posts.Go(func() {
			response := r.open(t.Context(), "shop", "POST /v1/events", strings.NewReader(event("1", `"manifest": `+manifestOf("shop", fmt.Sprint("rival-", n)))))
			statuses[n] = response.StatusCode
			response.Body.Close()
		})
	}
	posts.Wait()
	first := string(r.stored()[0].Data)
	for n, status := range statuses {
		want := http.StatusConflict
		if strings.Contains(first, fmt.Sprint("rival-", n)) {
			want = http.StatusAccepted
		}
		if status != want {
			t.Errorf("event %d got %d, want %d", n, status, want)
		}
	}
}

func TestBadEventsAreRefusedAndNotStored(t *testing.T) {
	r := start(t)
	good := `"manifest": ` + manifestOf("shop", "p")
	for _, c := range []struct {
		status     int
		body, says string
	}{
		{400, "", "not a CloudEvent"},
		{400, manifestOf("shop", "p"), "not a valid CloudEvent"},
		{400, event("", good), "id"},
		{400, event("1", good+`, "resources": ["web"]`), "resources"},
		{400, event("1", good+`, "source": {"sequence": "7"}`), "sequence"},
		{422, strings.Replace(event("1", good), "manifest.changed", "release.finished", 1), "only drover.manifest.changed.v1"},
		{422, event("1", ""), "either manifest or manifest_ref"},
		{422, event("1", `"manifest": "app: shop"`), `"faults"`},
		{422, event("1", `"manifest": {"app": "shop", "resources": {"web": {"command": "x", "replicas": -1}}}`), `"field":"resources.web.replicas"`},
		{422, event("1", `"manifest": {"app": "shop", "resources": {"web": {"command": "x", "artifact": "./dist"}}}`), "/v1/artifacts"},
		{422, event("1", good+`, "app": "blog"`), `"field":"app"`},
		{422, event("1", good+`, "only": ["a.b"]`), "not a valid resource or host name"},
		{422, event(strings.Repeat("i", 1025), good), "1024 bytes"},
		{422, event("1", `"manifest_ref": "md5:1"`), "64 hexadecimal"},
		{422, event("1", `"manifest_ref": "sha256:`+strings.Repeat("0", 64)+`"`), "never uploaded"},
		{403, event("1", good+`, "reset_sequence": true`), "administrator"},
		{413, event("1", `"manifest": `+manifestOf("shop", strings.Repeat("x", manifest.MaxSize))), "4 MiB"},
	} {
		wantText(t, r.want(c.status, "shop", "POST /v1/events", c.body), c.says)
	}
	r.want(413, "shop", "POST /v1/events", strings.Repeat(" ", maxBody+1), "Expect", "100-continue")
	r.want(415, "shop", "POST /v1/events", "[]", "Content-Type", "application/cloudevents-batch+json")
	if all := r.stored(); len(all) > 0 {
		t.Errorf("stored %+v", all)
	}
	r.want(202, "admin", "POST /v1/events", event("1", good+`, "reset_sequence": true`))
}

func TestALargeManifestGoesByReference(t *testing.T) {
	r := start(t)
	var resources []string
	for n := range 50 {
		resources = append(resources, fmt.Sprintf(`"r%d":{"command":"x","env":{"A":%q}}`, n, strings.Repeat("a", 25<<10)))
	}
	text := `{"app":"shop","resources":{` + strings.Join(resources, ",") + `}}`
	r.want(202, "shop", "POST /v1/events", event("1", `"manifest": `+text))
	data, err := events.As[events.ManifestChanged](r.stored()[0])
	must(t, err)
	kept, err := artifact.GetBytes(t.Context(), r.conn.JetStream, strings.TrimPrefix(data.ManifestRef, "sha256:"), manifest.MaxSize)
	if err != nil || string(kept) != text || data.Manifest != nil {
		t.Errorf("the reference %s holds %d of %d bytes: %v", data.ManifestRef, len(kept), len(text), err)
	}
	byReference := event("2", fmt.Sprintf(`"manifest_ref": %q`, data.ManifestRef))
	r.want(403, "blog", "POST /v1/events", byReference)
	r.want(202, "shop", "POST /v1/events", byReference)
}

func TestArtifactsAreStoredByChecksumAndOnce(t *testing.T) {
	r := start(t)
	content := strings.Repeat("drover", 300_000)
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	path := "/v1/artifacts/" + digest
	wantText(t, r.want(422, "shop", "PUT "+path, content[1:]), "wrong checksum")
	r.want(404, "shop", "HEAD "+path, "")
	r.want(400, "shop", "PUT /v1/artifacts/"+strings.ToUpper(digest), "")
	r.want(204, "shop", "PUT "+path, content)
	r.want(204, "shop", "HEAD "+path, "")
	if kept, err := artifact.GetBytes(t.Context(), r.conn.JetStream, digest, 1<<30); err != nil || string(kept) != content {
		t.Errorf("stored %d of %d bytes: %v", len(kept), len(content), err)
	}

	// Reading this body would fail the request.
	for size, status := range map[int64]int{int64(len(content)): 204, 4<<30 + 1: 413} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, r.url+path, iotest.ErrReader(io.ErrNoProgress))
		must(t, err)
		request.ContentLength = size
		request.Header = http.Header{"Authorization": {"Bearer " + r.secrets["shop"]}, "Expect": {"100-continue"}}
		response, err := r.http.Do(request)
		must(t, err)
		if response.Body.Close(); response.StatusCode != status {
			t.Errorf("%d bytes: got %s, want %d", size, response.Status, status)
		}
	}
}

func TestOnlyAWellFormedTraceParentIsPassedOn(t *testing.T) {
	r := start(t)
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	r.want(202, "shop", "POST /v1/apps/shop/restart", "", rest.TraceParent, trace)
	r.want(202, "shop", "POST /v1/apps/shop/restart", "", rest.TraceParent, "<garbage>")
	if good, bad := <-r.commands, <-r.commands; good.TraceParent != trace || bad.TraceParent != "" {
		t.Errorf("the planner got %+v and %+v", good, bad)
	}
	r.want(202, "shop", "POST /v1/events", event("1", `"manifest": `+manifestOf("shop", "p")), rest.TraceParent, "<garbage>")
	wantNone(t, r.stored()[0].TraceParent, "garbage")
}
