package manifest

import (
	"strings"
	"testing"
)

// server returns a manifest whose resource api has these fields, and these script settings.
func server(fields, settings string) string {
	for _, key := range []string{"create", "observe", "destroy"} {
		if !strings.Contains(settings, key+":") {
			settings = key + ": " + key + ".sh, " + settings
		}
	}
	return "{app: a, resources: {api: {script: {" + settings + "}, " + fields + "}}}"
}

func TestScriptFaults(t *testing.T) {
	for _, tt := range []struct{ fields, settings, want string }{
		{"", "observe: null", "script.observe: missing; give the path of a script"},
		{"", "create: ../make.sh", "script.create: want a path inside the manifest's folder"},
		{"", "files: [/etc/cloud]", "script.files[0]: want a path inside the manifest's folder"},
		{"", "replace_on: [SIZE]", `script.replace_on[0]: env has no variable "SIZE"`},
		{"", "timeout: 0s", "script.timeout: "},
		{"", "digest: " + strings.Repeat("a", 64), "script.digest: apply sets this"},
		{"artifact: ./dist", "", "artifact: apply bundles the scripts itself"},
		{"image: debian", "", "image: not for the script driver"},
		{"ports: {http: {}}", "", "ports: not for the script driver"},
		{"replicas: each", "", "replicas: want 0 or 1"},
		{"env: {DROVER_ID: b}", "", "env.DROVER_ID: Drover sets this variable"},
		{"driver: process, command: a", "", "script: only for the script driver"},
	} {
		_, err := parseTexts(nil, server(tt.fields, tt.settings))
		if err == nil || !strings.Contains(err.Error(), "resources.api."+tt.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s%s: got %v, want only %q", tt.fields, tt.settings, err, tt.want)
		}
	}
}

func TestWhichChangesUpdateAServer(t *testing.T) {
	const update = "update: update.sh, replace_on: [ZONE]"
	was := mustParse(t, server("env: {SIZE: s, ZONE: a}", update)).Resources["api"]
	for _, tt := range []struct {
		fields, settings string
		same, inPlace    bool
	}{
		{"env: {SIZE: s, ZONE: a}", "create: ./create.sh, timeout: 1m, " + update, true, true},
		{"env: {SIZE: s, ZONE: a}", "observe: other.sh, destroy: other.sh, " + update, true, true},
		{"env: {SIZE: l, ZONE: a}", update, false, true},
		{"env: {SIZE: s, ZONE: b}", update, false, false},
		{"env: {SIZE: s, ZONE: b}", "update: update.sh", false, false},
		{"env: {SIZE: l, ZONE: a}", "", false, false},
	} {
		m := mustParse(t, server(tt.fields, tt.settings))
		wantSame(t, mustParse(t, string(encode(m))), m)
		next := m.Resources["api"]
		if same, inPlace := was.Hash() == next.Hash(), was.UpdatesTo(next); same != tt.same || inPlace != tt.inPlace {
			t.Errorf("%s, %s: the same hash is %t, and in place is %t", tt.fields, tt.settings, same, inPlace)
		}
	}
}

func TestScriptsArePositionedAsWritten(t *testing.T) {
	m, err := parseTexts(nil,
		"{app: a, x-s: &s {script: {create: a, observe: a, destroy: a}}, resources: {z: *s, web: {command: a}, b: *s}}",
		"resources: {a: {script: {create: a, observe: a, destroy: a}}, z: {env: {A: b}}}")
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, []int{m.Resources["z"].Script.Position, m.Resources["b"].Script.Position, m.Resources["a"].Script.Position}, []int{1, 2, 3})
}

func TestOutputsComeFromARemoteDependency(t *testing.T) {
	const user = "resources: {web: {command: [a, '${resources.api.outputs.ip}'], env: {A: '${resources.api.outputs.id}'}, depends_on: [api]}}"
	m, err := parseTexts(nil, server("", ""), user)
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, m.Resources["web"].Inputs(), []string{"api.id", "api.ip"})
	for overlay, want := range map[string]string{
		"resources: {web: {depends_on: null}}":         "so api must be in depends_on",
		"resources: {api: {replicas: 0}}":              "so api must have one replica and the runpod or the script driver",
		"resources: {api: {script: null, command: a}}": "so api must have one replica and the runpod or the script driver",
	} {
		if _, err := parseTexts(nil, server("", ""), user, overlay); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", overlay, err, want)
		}
	}
}

func TestABundlesChecksumShowsOnlyWhenNothingElseDoes(t *testing.T) {
	frozen := func(size, sum string) Resource {
		r := mustParse(t, server("env: {SIZE: "+size+"}", "")).Resources["api"]
		r.Script.Digest, r.Artifact.SHA256 = "same", sum
		return r
	}
	wantSame(t, Compare(frozen("s", "a"), frozen("l", "b")), []Change{{"env.SIZE", `"s"`, `"l"`, true}})
	wantSame(t, Compare(frozen("s", "a"), frozen("s", "b")), []Change{{"artifact", `{"sha256":"a"}`, `{"sha256":"b"}`, false}})
}
