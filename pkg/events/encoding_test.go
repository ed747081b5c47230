package events_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/pkg/events"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const byHand = `{
  "data": {"manifest": {"app": "<shop>"}},
  "id": "run \"7\" 100% é", "source": "/ci", "type": "drover.manifest.changed.v1", "release": "r-1", "specversion": "1.0"
}`

func binary(more nats.Header) nats.Header {
	header := nats.Header{
		"CE-SpecVersion": {"1.0"}, "Ce-Id": {"run%20%227%22%20100%25%20%C3%A9"}, "ce-source": {"/ci"},
		"ce-type": {events.TypeManifestChanged}, "ce-release": {"r-1"}, "content-type": {"application/json"},
	}
	maps.Copy(header, more)
	return header
}

func TestEveryModeGivesTheSameEvent(t *testing.T) {
	const data = `{"manifest": {"app": "<shop>"}}`
	want := events.Event{ID: `run "7" 100% é`, Source: "/ci", Type: events.TypeManifestChanged, Release: "r-1", Data: []byte(data)}
	for name, msg := range map[string]nats.Msg{
		"headerless":             {Data: []byte(byHand)},
		"with a BOM and CRLF":    {Data: []byte("\ufeff" + strings.ReplaceAll(byHand, "\n", "\r\n"))},
		"structured":             {Data: []byte(byHand), Header: nats.Header{"Content-Type": {"application/cloudevents+json"}}},
		"structured and headers": {Data: []byte(byHand), Header: binary(nats.Header{"content-type": {"Application/CloudEvents+JSON; charset=utf-8"}})},
		"binary":                 {Data: []byte(data + "\n"), Header: binary(nil)},
		"binary, data in header": {Data: []byte(data), Header: binary(nats.Header{"ce-data_base64": {"e30="}})},
	} {
		if got, err := events.Decode(msg.Header, msg.Data); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

const attributes = `"id": "1", "source": "/ci", "type": "t"`

var garbage = []struct {
	header     nats.Header
	body, want string
}{
	{nil, "", "not a CloudEvent in JSON"},
	{nil, "app: shop", "not a CloudEvent in JSON"},
	{nil, byHand + "}", "not a CloudEvent in JSON"},
	{nil, strings.Repeat("[", 100_000), "not a CloudEvent in JSON"},
	{nil, "null", "specversion"},
	{nil, "[]", "not a valid CloudEvent"},
	{nil, `{"app": "shop"}`, "specversion"},
	{nil, `{"specversion": "1.0"}`, "id: MUST be a non-empty string; source: REQUIRED; type:"},
	{nil, `{"specversion": "\u001b` + strings.Repeat("9", 10_000) + `"}`, "specversion"},
	{nil, `{"specversion": "0.3", ` + attributes + `, "data": {}}`, `must be "1.0"`},
	{nil, `{"specversion": "1.0", ` + attributes + `}`, "no JSON data"},
	{nil, `{"specversion": "1.0", ` + attributes + `, "data_base64":1}`, "wrong form"},
	{nil, `{"datacontentencoding": "", "specversion": "0.3"}`, "wrong form"},
	{nil, `{"specversion": "1.0", ` + attributes + `, "time": "noon", "data": {}}`, "noon"},
	{nil, `{"specversion": "1.0", ` + attributes + ", \"data\": \"\xff\"}", "UTF-8"},
	{binary(nil), "", "no JSON data"},
	{binary(nil), `{}, "id": "other"`, "no JSON data"},
	{binary(nats.Header{"ce-subject": {"100%"}}), "{}", `"ce-subject"`},
	{binary(nats.Header{"ce-id": {"other"}}), "{}", "two values"},
	{nats.Header{"ce-specversion": nil}, "{}", "empty"},
}

func TestGarbageGetsAShortReason(t *testing.T) {
	for _, test := range garbage {
		_, err := events.Decode(test.header, []byte(test.body))
		if err == nil || !strings.Contains(err.Error(), test.want) || len(err.Error()) > 500 || strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("%.80s: got %.600v, want %q", test.body, err, test.want)
		}
	}
}

func TestMessageRefusesWhatCouldNotArrive(t *testing.T) {
	for want, spoil := range map[string]func(*events.Event){
		"id:":           func(e *events.Event) { e.ID = " " },
		"source:":       func(e *events.Event) { e.Source = "%" },
		"UTF-8":         func(e *events.Event) { e.ID = "\xff" },
		"no JSON data":  func(e *events.Event) { e.Data = []byte("{") },
		`scope ""`:      func(e *events.Event) { e.Scope = "" },
		`scope "a.>"`:   func(e *events.Event) { e.Scope = "a.>" },
		`scope "a b"`:   func(e *events.Event) { e.Scope = "a b" },
		`type "drover"`: func(e *events.Event) { e.Type = "drover" },
	} {
		e := events.New("/ci", "1", time.Now(), healthy)
		spoil(&e)
		if _, err := e.Message(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRoundTripKeepsIdentityAndData(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := healthy
		data.Reason = rapid.String().Draw(t, "reason")
		sent := events.New(
			rapid.StringMatching(`(https://ci\.example|/)[a-z]?/[a-z /é]{0,12}`).Filter(func(s string) bool { return s[:2] != "//" }).Draw(t, "source"),
			rapid.String().Filter(func(s string) bool { return strings.TrimSpace(s) != "" }).Draw(t, "id"),
			time.Unix(0, rapid.Int64().Draw(t, "time")), data)
		sent.Release = rapid.String().Draw(t, "release")
		msg, err := sent.Message()
		must(t, err)
		got, err := events.Decode(msg.Header, msg.Data)
		must(t, err)
		gotData, err := events.As[events.HealthChanged](got)
		must(t, err)
		if events.ReleaseID(got.Source, got.ID) != events.ReleaseID(sent.Source, sent.ID) || gotData != data ||
			got.Subject() != msg.Subject || got.Release != sent.Release || !got.Time.Equal(sent.Time) || len(got.TraceParent) != 55 {
			t.Fatalf("got %+v, sent %+v", got, sent)
		}
	})
}

func TestAReleaseSharesTheTraceOfItsManifest(t *testing.T) {
	request := events.New("/ci", "1", time.Now(), events.ManifestChanged{App: "shop"})
	later := events.New("/drover/planner", "2", time.Now(), healthy)
	later.Release = events.ReleaseID("/ci", "1")
	encoded, err := json.Marshal([]events.Event{request, later})
	must(t, err)
	var got []events.Event
	must(t, json.Unmarshal(encoded, &got))
	if got[0].TraceParent != got[1].TraceParent {
		t.Errorf("got %s and %s", got[0].TraceParent, got[1].TraceParent)
	}
	if _, err := events.As[events.HealthChanged](request); err == nil {
		t.Error("As took an event of another type")
	}
}

// FuzzDecode holds that whatever is read can be passed on, and is then the same.
func FuzzDecode(f *testing.F) {
	f.Add("", []byte(byHand))
	f.Add("a%20b", []byte(`{}`))
	for _, test := range garbage {
		f.Add("", []byte(test.body[:min(len(test.body), 200)]))
	}
	f.Fuzz(func(t *testing.T, id string, body []byte) {
		var header nats.Header
		if id != "" {
			header = binary(nats.Header{"Ce-Id": {id}})
		}
		e, err := events.Decode(header, body)
		if err != nil {
			return
		}
		encoded, err := e.MarshalJSON()
		must(t, err)
		again, err := events.Decode(nil, encoded)
		must(t, err)
		if events.ReleaseID(again.Source, again.ID) != events.ReleaseID(e.Source, e.ID) {
			t.Errorf("%+v came back as %+v", e, again)
		}
	})
}
