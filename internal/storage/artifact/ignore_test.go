package artifact

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/pkg/manifest"
)

func ignore(t *testing.T, dir, lines string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, ignoreFile), []byte(lines), 0o600))
}

func git(t *testing.T, dir string, args ...string) {
	t.Helper()
	if output, err := exec.Command("git", append([]string{"-C", dir}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("git %s: %v: %s", args, err, output)
	}
}

var pemKey = "-----BEGIN PRIVATE KEY-----\n" + strings.Repeat("A", 64) + "\n-----END PRIVATE KEY-----\n"

func TestTheIgnoreFileLeavesOut(t *testing.T) {
	dir := folder(t, map[string]string{"a.log": "", "src/b.log": "", "src/c": "", "tmp/d": "", "tmp/keep/e": "", "tmp/keep/f.md": ""})
	for lines, want := range map[string]string{
		"# logs\n*.log\n/tmp/\n":              "src/b.log src/c",
		"**/*.log\r\ntmp\r\n!tmp/keep/e":      "src/c tmp/keep/e",
		"*\n!src\n!**/*.md\nsrc/c":            "src/b.log tmp/keep/f.md",
		"\ufefftmp\nsrc":                      "a.log",
		"\xff\xfet\x00m\x00p\x00\r\x00\n\x00": "a.log src/b.log src/c",
	} {
		ignore(t, dir, lines)
		files := map[string]string{}
		for name := range strings.FieldsSeq(want) {
			files[name] = ""
		}
		wantFiles(t, unpacked(t, packed(t, dir)), files)
	}
	for _, line := range []string{"a[", "!", `a\q`, "a\rb"} {
		ignore(t, dir, "tmp\n"+line)
		_, err := Pack(dir)
		wantError(t, err, "is not a pattern")
	}
}

func TestWhatMustNotShipUnaskedIsRefusedWithBothWaysOut(t *testing.T) {
	for _, c := range []struct{ name, content, line, why string }{
		{".env", "KEY=1", ".env", "a dotenv file that git ignores"},
		{"app/[id]/.env.local", "KEY=1", `app/\[id\]/.env.local`, "a dotenv file"},
		{"#prod.env", "KEY=1", `\#prod.env`, "a dotenv file"},
		{"id_ed25519", pemKey, "id_ed25519", "a private key that git ignores"},
		{"account.json", `{"private_key": "` + strings.ReplaceAll(pemKey, "\n", `\n`) + `"}`, "account.json", "a private key"},
		{"config/master.key", "0123", "config/master.key", "a private key"},
		{"python", "-> /opt/python", "python", "a link to /opt/python"},
		{"lib/shared", "-> ../../shared", "lib/shared", "a link to ../../shared"},
		{"up", "-> here/..", "up", "a link to here/.."},
	} {
		// Git ignores these as well, and they are harmless.
		rest := map[string]string{
			".gitignore": "*", ".env.example": "", "venv/.env/x": "", "here": "-> .", "lib/x": "-> ../here",
			"README": "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----\n",
		}
		all := maps.Clone(rest)
		all[c.name] = c.content
		dir := folder(t, all)
		git(t, dir, "init", "--quiet")
		_, err := Pack(dir)
		wantError(t, err, c.name+" is "+c.why)
		wantError(t, err, "the line `"+c.line+"` leaves it out, and `!"+c.line+"` ships it")
		ignore(t, dir, c.line)
		wantFiles(t, unpacked(t, packed(t, dir)), rest)
		ignore(t, dir, "!"+c.line)
		wantFiles(t, unpacked(t, packed(t, dir)), all)
	}
}

func TestADotenvFileShipsOnlyIfSomebodyMeantItTo(t *testing.T) {
	dir := folder(t, map[string]string{".gitignore": ".env", "src/.env": "KEY=1", "create": "#!/bin/sh"})
	_, err := Pack(dir)
	wantError(t, err, "could not say")

	git(t, dir, "init", "--quiet")
	ignore(t, dir, "*\n!src")
	_, err = Pack(dir)
	wantError(t, err, "src/.env is a dotenv file")
	_, _, err = Freeze(dir, manifest.Resource{Script: &manifest.Script{Create: "create", Files: []string{"src"}}})
	wantError(t, err, ".env is a dotenv file")

	want := map[string]string{"src/.env": "KEY=1"}
	ignore(t, dir, "*\n!src/**")
	wantFiles(t, unpacked(t, packed(t, dir)), want)
	ignore(t, dir, "*\n!src")
	git(t, dir, "add", "--force", "src/.env")
	wantFiles(t, unpacked(t, packed(t, dir)), want)
}
