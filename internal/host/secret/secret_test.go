package secret

import (
	"maps"
	"os"
	"path/filepath"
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

func TestLongestCountsEscapedForms(t *testing.T) {
	if got := NewMasker(map[string]string{"A": `a"b`}).Longest(); got != len(`a\"b`) {
		t.Errorf("Longest() = %d", got)
	}
}
