package secret

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/pkg/manifest"
)

func file(t *testing.T, content string) manifest.Secret {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return manifest.Secret{File: path}
}

func TestResolve(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "token\n")
	t.Setenv("SHOP_EMPTY", "")
	got, err := Resolve(map[string]manifest.Secret{
		"ENV": {Env: "SHOP_TOKEN"}, "EMPTY": {Env: "SHOP_EMPTY"},
		"BARE": file(t, "key"), "LINES": file(t, "a\nb\n\n"), "CRLF": file(t, "key\r\n"),
	})
	want := map[string]string{"ENV": "token\n", "EMPTY": "", "BARE": "key", "LINES": "a\nb\n", "CRLF": "key"}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestResolveNamesTheSecretAndNeverItsValue(t *testing.T) {
	for want, ref := range map[string]manifest.Secret{
		"is not set":         {Env: "SHOP_NEVER_SET"},
		"no such file":       {File: filepath.Join(t.TempDir(), "missing")},
		"not a regular file": {File: t.TempDir()},
		"limit of 64 KiB":    file(t, strings.Repeat("hunter2", maxBytes)),
		"NUL byte":           file(t, "hunter2\x00"),
	} {
		_, err := Resolve(map[string]manifest.Secret{"DB_URL": ref, "GOOD": file(t, "hunter2")})
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Fatalf("%s: got %v", want, err)
		}
		for _, part := range []string{"DB_URL", ref.Env + ref.File, want} {
			if !strings.Contains(err.Error(), part) {
				t.Errorf("%q lacks %q", err, part)
			}
		}
	}
}

func TestMask(t *testing.T) {
	masker := NewMasker(map[string]string{
		"A": "abcd", "B": "cdef", "SELF": "xyxy", "EMPTY": "",
		"KEY": "{\n  first line\r\n  second line\n}", "ODD": `p"w<é/😀`,
	})
	for text, want := range map[string]string{
		"nothing {here}":                      "nothing {here}",
		"abcd and abcd":                       "*** and ***",
		"(abcdef)":                            "(***)",
		"(xyxyxy)":                            "(***)",
		"log: second line":                    "log: ***",
		"{\n  first line\r\n  second line\n}": "***",
		`{\n  first line\r\n  second line\n}`: "***",
		`"p\"w<é/😀"`:                          `"***"`,
		`"p\"w\u003cé/😀"`:                     `"***"`,
		`"p\"w<\u00e9\/\ud83d\ude00"`:         `"***"`,
	} {
		if got := masker.Mask(text); got != want {
			t.Errorf("Mask(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestASecretIsMaskedAsRealProgramsPrintIt(t *testing.T) {
	const script = `
import html, json, os, urllib.parse as url
s = os.environ["SECRET"]
for form in [
    url.quote(s), url.quote(s, safe=""), url.quote_plus(s), url.quote(url.quote_plus(s)), url.quote(s, safe="!*'()"),
    repr(s)[1:-1], ascii(s)[1:-1], repr(s.encode())[2:-1], json.dumps(s)[1:-1], html.escape(s),
    json.dumps(repr(s)[1:-1])[1:-1], json.dumps(json.dumps(json.dumps(s)[1:-1])[1:-1])[1:-1], html.escape(repr(s)[1:-1]),
]:
    print("(" + form + ")")`
	for _, value := range []string{`p@ss/w0rd+=`, `it's "a" \new 100%41 <é€😀>`, "tab\there\u00a0too", "line one\nline two"} {
		python := exec.Command("python3", "-X", "utf8", "-c", script)
		python.Env = append(os.Environ(), "SECRET="+value)
		printed, err := python.Output()
		if err != nil {
			t.Fatal(err)
		}
		quoted := strconv.QuoteToASCII(value)
		text := fmt.Sprintf("%s(%s)\n(%s)\n", printed, quoted[1:len(quoted)-1], url.QueryEscape(value))
		if got := NewMasker(map[string]string{"A": value}).Mask(text); got != strings.Repeat("(***)\n", 15) {
			t.Errorf("%q is masked as\n%s", value, got)
		}
	}
}

func TestThePasswordOfAURLIsMaskedByItself(t *testing.T) {
	masker := NewMasker(map[string]string{"URL": "postgres://shop:p%40ssword1@db/shop"})
	for text, want := range map[string]string{
		"user=shop password=p@ssword1":           "user=shop password=***",
		"postgresql+psycopg://shop:p%40ssword1@": "postgresql+psycopg://shop:***@",
		"Basic c2hvcDpwQHNzd29yZDE=":             "Basic c2hvcDp***E=",
	} {
		if got := masker.Mask(text); got != want {
			t.Errorf("Mask(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestAShortSecretIsNamedAndNotMasked(t *testing.T) {
	values := map[string]string{"DEBUG": "1", "MODE": "dev\n", "EMPTY": "", "PIN": "2468"}
	if got := NewMasker(values).Mask("dev 1 of 12: 2468"); got != "dev 1 of 12: ***" {
		t.Errorf("got %q", got)
	}
	if got := TooShort(values); !slices.Equal(got, []string{"DEBUG", "MODE"}) {
		t.Errorf("TooShort() = %q", got)
	}
}
