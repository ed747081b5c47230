package artifact

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover-fleet/drover/pkg/manifest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

// folder makes files from their names and content. "-> x" is a link to x, and
// content that begins with "#!" is executable.
func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		switch target, isLink := strings.CutPrefix(content, "-> "); {
		case isLink:
			must(t, os.Symlink(target, path))
		case strings.HasPrefix(content, "#!"):
			must(t, os.WriteFile(path, []byte(content), 0o700))
		default:
			must(t, os.WriteFile(path, []byte(content), 0o600))
		}
	}
	return dir
}

// wantFiles is the inverse of folder.
func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		path := filepath.Join(dir, name)
		if d.Type() == fs.ModeSymlink {
			target, err := os.Readlink(path)
			got[name] = "-> " + target
			return err
		}
		content, err := os.ReadFile(path)
		got[name] = string(content)
		if info, _ := d.Info(); strings.HasPrefix(got[name], "#!") != (info.Mode()&0o100 != 0) {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
		return err
	}))
	if !maps.Equal(got, want) {
		t.Errorf("got files %q, want %q", got, want)
	}
}

func packed(t *testing.T, path string, exclude ...string) *Packed {
	t.Helper()
	p, err := Pack(path, exclude...)
	must(t, err)
	t.Cleanup(func() { must(t, p.Close()) })
	return p
}

// saved writes p's archive to a new .tar.gz.
func saved(t *testing.T, p *Packed) string {
	t.Helper()
	content, err := io.ReadAll(io.NewSectionReader(p.file, 0, p.Size))
	must(t, err)
	return filepath.Join(folder(t, map[string]string{"a.tar.gz": string(content)}), "a.tar.gz")
}

func unpacked(t *testing.T, p *Packed) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "new")
	must(t, Unpack(manifest.Artifact{SHA256: p.SHA256}, saved(t, p), dir))
	return dir
}

var site = map[string]string{"run": "#!/bin/sh", "static/ünï.txt": strings.Repeat("text", 50_000), "python": "-> /opt/python"}

// siteFolder makes site, and asks for its link to be shipped.
func siteFolder(t *testing.T) string {
	t.Helper()
	dir := folder(t, site)
	ignore(t, dir, "!python")
	return dir
}

func TestFolderComesOutAsItWentIn(t *testing.T) {
	wantFiles(t, unpacked(t, packed(t, siteFolder(t))), site)
}

func TestSingleFileKeepsTheNameItWasGiven(t *testing.T) {
	dir := folder(t, map[string]string{"shop-1.2": "#!", "shop": "-> shop-1.2"})
	wantFiles(t, unpacked(t, packed(t, filepath.Join(dir, "shop"))), map[string]string{"shop": "#!"})
}

func TestDigestIgnoresTimesAndModes(t *testing.T) {
	// A change to this digest restarts every instance that has an artifact.
	const want = "98a22fddd5e5aacb5bd4526b2157d5df8f21aef5260e8b95a6732c10c0045496"
	dir := siteFolder(t)
	must(t, os.Chtimes(filepath.Join(dir, "run"), time.Unix(1, 0), time.Unix(1, 0)))
	must(t, os.Chmod(filepath.Join(dir, "static/ünï.txt"), 0o666))
	for _, dir := range []string{dir, siteFolder(t)} {
		if got := packed(t, dir).SHA256; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	must(t, os.Chmod(filepath.Join(dir, "run"), 0o600))
	if packed(t, dir).SHA256 == want {
		t.Error("the executable bit is not in the digest")
	}
}

func TestPackLeavesOut(t *testing.T) {
	t.Chdir(folder(t, map[string]string{
		"app/a": "", "app/.git/HEAD": "", "app/lib/.git": "", "app/lib/b": "", "app/.drover/env": "",
		"app/data/c": "", "app/drover.yaml": "", "link": "-> app",
	}))
	p := packed(t, "link", "app/data", "link/drover.yaml", "absent")
	wantFiles(t, unpacked(t, p), map[string]string{"a": "", "lib/b": ""})
}

func TestArchiveIsTakenAsItIs(t *testing.T) {
	first := packed(t, siteFolder(t))
	path := saved(t, first)
	if again := packed(t, path); again.SHA256 != first.SHA256 || again.Size != first.Size {
		t.Errorf("got %+v, want %+v", again, first)
	}
	for _, size := range []int64{first.Size - 1, first.Size / 2, 0} {
		must(t, os.Truncate(path, size))
		_, err := Pack(path)
		wantError(t, err, "not a readable tar.gz")
	}
}

func TestPackRefuses(t *testing.T) {
	dir := folder(t, map[string]string{"big/a": "", "big/b": "", "big.tgz": ""})
	must(t, os.Truncate(filepath.Join(dir, "big/a"), 3<<30))
	must(t, os.Truncate(filepath.Join(dir, "big/b"), 3<<30))
	must(t, os.Truncate(filepath.Join(dir, "big.tgz"), 5<<30))
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe.tgz"), 0o600))
	for name, want := range map[string]string{"big": "4 GiB", "big.tgz": "4 GiB", "pipe.tgz": "not a file", "absent": "no such file"} {
		_, err := Pack(filepath.Join(dir, name))
		wantError(t, err, want)
		if errors.Is(err, ErrTooLarge) != (want == "4 GiB") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
