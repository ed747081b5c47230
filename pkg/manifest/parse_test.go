package manifest

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// parseTexts parses texts as the files a.yaml, b.yaml and so on.
func parseTexts(vars map[string]string, texts ...string) (*Manifest, error) {
	var files []File
	for i, text := range texts {
		files = append(files, File{Name: fmt.Sprintf("%c.yaml", 'a'+i), Data: []byte(text)})
	}
	return Parse(vars, files...)
}

func mustParse(tb testing.TB, texts ...string) *Manifest {
	tb.Helper()
	m, err := parseTexts(nil, texts...)
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

// api returns a manifest whose one resource has these lines, from line 5 on.
func api(lines ...string) string {
	return "app: shop\nresources:\n  api:\n    command: ./shop\n    " + strings.Join(lines, "\n    ") + "\n"
}

func sample(tb testing.TB) string {
	tb.Helper()
	data, err := os.ReadFile("testdata/shop.yaml")
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func wantSame(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %s\nwant %s", encode(got), encode(want))
	}
}

func TestDefaults(t *testing.T) {
	short := mustParse(t, `
app: shop
version: 1.10
resources:
  migrate: {kind: job, command: x}
  api: {command: x, ports: {http: {checks: [{http: {}}, {websocket: {}}]}}}
  db: {command: x, version: 7, replicas: 0, ports: {sql: {port: 5432}}}
`)
	const (
		common  = `"driver": "process", "command": "x", "stop": {"signal": "TERM"}`
		drain   = `"drain": {"deadline": "90m", "on_deadline": "hold"}`
		service = common + `, "kind": "service", "startup_timeout": "5m", "min_uptime": "2s", "restart": "always", ` + drain
		rollout = `"batch": 1, "promote": "auto", "cordon_after": 1`
		check   = `"interval": "10s", "timeout": "5s", "failures": 3, "successes": 1, "continuous": true`
	)
	var want Manifest
	err := json.Unmarshal([]byte(`{"app": "shop", "version": "1.10", "rollout": {"on_failure": "rollback", "cordon": true, "cordon_ttl": "1h"}, "resources": {
		"migrate": {`+common+`, "kind": "job", "version": "1.10", "replicas": 1},
		"api": {`+service+`, "version": "1.10", "replicas": 1, "rollout": {"order": "start-first", `+rollout+`},
			"ports": {"http": {"checks": [
				{"http": {"method": "GET", "path": "/"}, `+check+`}, {"websocket": {"path": "/"}, `+check+`}]}}},
		"db": {`+service+`, "version": "7", "replicas": 0, "rollout": {"order": "stop-first", `+rollout+`},
			"ports": {"sql": {"port": 5432}}}}}`), &want)
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, short, &want)
}

func TestSample(t *testing.T) {
	m := mustParse(t, sample(t))
	api, cache := m.Resources["api"], m.Resources["cache"]
	wantSame(t, api.Env, map[string]string{
		"DEBUG": "yes", "API": "1.10", "UMASK": "0755", "PASSWORD": "pa$word", "GREETING": "café", "ADMIN": "${PORT_ADMIN_UI}",
	})
	wantSame(t, api.Command.Args, []string{"./shop", "serve", "--port", "${PORT}", "--ratio", "0.50"})
	wantSame(t, api.Secrets["DB_URL"], Secret{Env: "SHOP_DB_URL"})
	wantSame(t, api.DependsOn, []string{"cache", "migrate"})
	wantSame(t, api.Replicas, Replicas{Count: 3})
	wantSame(t, api.Stop.Signal, Signal("INT"))
	wantSame(t, api.Rollout.Batch, Batch{Percent: 25})
	wantSame(t, api.Ports["http"].Checks[1].Continuous, false)
	wantSame(t, api.Ports["http"].Checks[1].HTTP, &HTTPCheck{
		Method: "POST", Path: "/cart", Body: `{"count":2,"sku":"a1"}`,
		Headers: map[string]string{"Host": "shop.test", "Content-Type": "application/json"},
	})
	wantSame(t, []string{api.Version, cache.Version}, []string{"1.4.2", "7.0"})
	wantSame(t, cache.Hosts, Hosts{Names: []string{"db-1", "db-2"}})
	checkRoundTrip(t, m)
}

func TestEncodings(t *testing.T) {
	text := sample(t)
	want := mustParse(t, text)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	tabbed, err := json.MarshalIndent(want, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	for name, variant := range map[string]string{
		"BOM":            "\ufeff" + text,
		"CRLF":           strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":         utf16,
		"document marks": "---\n" + text + "---\n",
		"JSON":           "\ufeff" + string(tabbed),
	} {
		t.Run(name, func(t *testing.T) { wantSame(t, mustParse(t, variant), want) })
	}
}

func TestSpellings(t *testing.T) {
	tests := map[string]struct {
		texts []string
		same  string
	}{
		"empty is absent":  {[]string{api("env: {}", "ports:", "hosts: {}", "depends_on: []", "replicas: null", "workdir: ./")}, api()},
		"quotes":           {[]string{api(`replicas: "2"`, `protected: "yes"`)}, api("replicas: 2", "protected: true")},
		"whole floats":     {[]string{api("replicas: 2.0", "rollout: {batch: 2.0}")}, api("replicas: 2", "rollout: {batch: 2}")},
		"blank env":        {[]string{api("env:", "  A:")}, api(`env: {A: ""}`)},
		"blank probe":      {[]string{api("ports:", "  a:", "    checks:", "      - tcp:")}, api("ports: {a: {checks: [{tcp: {}}]}}")},
		"repeated host":    {[]string{api("hosts: [b, a, b]")}, api("hosts: [a, b]")},
		"merge precedence": {[]string{"x-a: &a {A: 1, B: 1}\nx-b: &b {B: 2, C: 2}\n" + api("env: {A: 0, <<: [*a, *b]}")}, api("env: {A: 0, B: 1, C: 2}")},
		"JSON escapes": {
			[]string{`{"app": "shop", "resources": {"api": {"command": ".\/shop", "env": {"A": "\ud83d\ude00", "B": 1.10}}}}`},
			api("env: {A: 😀, B: 1.10}"),
		},
		"body": {
			[]string{api(`ports: {a: {checks: [{http: {headers: {content-type: a/b}, body: [1.10, 0755, "2", True, null, {}]}}]}}`)},
			api(`ports: {a: {checks: [{http: {headers: {content-type: a/b}, body: '[1.10,"0755","2",true,null,{}]'}}]}}`),
		},

		"overlay merges maps":    {[]string{api("env: {A: 1, B: 1}"), api("env: {B: 2, C: 2}")}, api("env: {A: 1, B: 2, C: 2}")},
		"overlay replaces lists": {[]string{api("hosts: [a, b]"), api("hosts: [c]")}, api("hosts: [c]")},
		"overlay changes form":   {[]string{api("hosts: [a]"), api("hosts: {role: web}")}, api("hosts: {role: web}")},
		"overlay removes":        {[]string{api("env: {A: 1, B: 1}", "replicas: 3"), api("env: {A: null, Z: ~}", "replicas:")}, api("env: {B: 1}")},
		"overlay declares":       {[]string{api(), api("ports:", "  http:")}, api("ports: {http: {}}")},
		"overlay is empty":       {[]string{api(), "# nothing yet\n"}, api()},
		"overlay sets vars":      {[]string{"vars: {n: 1}\n" + api("replicas: ${var.n}"), "vars: {n: 2}"}, api("replicas: 2")},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) { wantSame(t, mustParse(t, tt.texts...), mustParse(t, tt.same)) })
	}
}

func TestVariables(t *testing.T) {
	got, err := parseTexts(map[string]string{"stage": "test", "n": "4", "text": "a: [b, #c", "spare": "x"}, `
app: shop-${var.stage}
vars: {n: 1, on: true, wait: 3, spare: }
resources:
  api-${var.stage}:
    command: echo ${var.text} ${HOME} $var.n
    replicas: ${var.n}
    protected: ${var.on}
    min_uptime: ${var.wait}s
`)
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, got, mustParse(t, `
app: shop-test
resources:
  api-test: {command: "echo a: [b, #c ${HOME} $var.n", replicas: 4, protected: true, min_uptime: 3s}
`))
}
