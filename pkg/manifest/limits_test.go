package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/text/syntax"
)

// chain returns a manifest of count resources, each depending on the last.
func chain(count int) string {
	var b strings.Builder
	b.WriteString("app: big\nresources:\n  r0: {command: x}\n")
	for i := 1; i < count; i++ {
		fmt.Fprintf(&b, `  r%d:
    command: [./shop, serve, --port, "${PORT}"]
    env: {LOG_LEVEL: info, SHARD: %[1]d}
    depends_on: [r%d]
    ports:
      http:
        checks:
          - http: {path: /health}
`, i, i-1)
	}
	return b.String()
}

// crowd returns a manifest of count resources with 10,000 replicas each.
func crowd(count int) string {
	var b strings.Builder
	b.WriteString("app: big\nresources:\n")
	for i := range count {
		fmt.Fprintf(&b, "  r%d: {command: x, replicas: 10000}\n", i)
	}
	return b.String()
}

func nested(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }

func TestUpToTheLimits(t *testing.T) {
	checkRoundTrip(t, mustParse(t, chain(maxResources)))
	mustParse(t, crowd(10))
	mustParse(t, api("replicas: 10000")+"x-deep: "+nested(syntax.MaxDepth-1))
	mustParse(t, api()+strings.Repeat("#", MaxSize-len(api())))
}

func TestPastTheLimits(t *testing.T) {
	var bomb, tower strings.Builder
	bomb.WriteString("x-0: &a0 [a, a, a, a, a, a, a, a, a, a]\n")
	tower.WriteString("x-0: &a0 []\n")
	for i := range 100 {
		fmt.Fprintf(&bomb, "x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
		fmt.Fprintf(&tower, "x-%d: &a%[1]d [*a%d]\n", i+1, i)
	}
	kib := strings.Repeat("a", 1024)

	tests := map[string]struct{ text, want string }{
		"size":        {strings.Repeat("#", MaxSize+1), ": the manifest is over the limit of 4 MiB"},
		"resources":   {chain(maxResources + 1), ":2: resources: 2001 resources are over the limit of 2,000"},
		"instances":   {crowd(10) + "  job: {kind: job, command: x}", ":2: resources: 100001 instances in all are over the limit of 100,000 for one app; lower replicas, or split the app"},
		"depth":       {"x-a: " + nested(syntax.MaxDepth), ":1: nested deeper than the limit of 64 levels"},
		"flow depth":  {strings.Repeat("[", syntax.MaxMarks), ":1: nested deeper than the limit of 64 levels"},
		"list depth":  {strings.Repeat("- ", syntax.MaxMarks), ":1: nested deeper than the limit of 64 levels"},
		"entries":     {"x-a: [" + strings.Repeat("a,", syntax.MaxMarks) + "]", ": more entries than the limit of 500,000, counted by the characters ,:-?[{"},
		"JSON depth":  {`{"a":` + nested(5000) + "}", ":1: nested deeper than the limit of 64 levels"},
		"alias depth": {tower.String(), ":64: nested deeper than the limit of 64 levels"},
		"alias bomb":  {bomb.String(), ":7: the manifest is over the limit of 4 MiB once its aliases are written out"},
		"alias loop":  {"x-a: &a [*a]", ":1: an anchor holds an alias to itself"},
		"variable bomb": {
			api("user: "+strings.Repeat("${var.a}", 100000)) + "vars: {a: " + kib + "}",
			":5: resources.api.user: the manifest is over the limit of 4 MiB once its variables are written out",
		},
		"one resource": {
			api("user: " + strings.Repeat(kib, 256)),
			":3: resources.api: 262440 bytes as JSON are over the limit of 256 KiB for one resource",
		},
		"actions": {api() + "verify: [" + strings.Repeat("{},", maxActions+1) + "]", ":6: verify: 101 actions are over the limit of 100"},
		"size of actions": {
			api() + "verify: [{name: a, exec: {resource: api, command: " + strings.Repeat(kib, 256) + "}}]",
			":6: verify: 262213 bytes as JSON are over the limit of 256 KiB for all actions",
		},
		"inherited version": {
			chain(100) + "version: " + strings.Repeat(kib, 100),
			":1: the manifest is over the limit of 4 MiB as JSON, with its defaults filled in",
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			_, err := parseTexts(nil, tt.text)
			wantFaults(t, err, "a.yaml"+tt.want)
		})
	}
}

func BenchmarkParse(b *testing.B) {
	for _, count := range []int{200, maxResources} {
		text := chain(count)
		for format, data := range byKey(map[string][]byte{"yaml": []byte(text), "json": encode(mustParse(b, text))}) {
			b.Run(fmt.Sprintf("%s/%d", format, count), func(b *testing.B) {
				b.SetBytes(int64(len(data)))
				b.ReportAllocs()
				for b.Loop() {
					if _, err := Parse(nil, File{Data: data}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func BenchmarkHash(b *testing.B) {
	r := mustParse(b, sample(b)).Resources["api"]
	for b.Loop() {
		r.Hash()
	}
}
