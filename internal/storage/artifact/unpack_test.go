package artifact

import (
	"archive/tar"
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-fleet/drover/pkg/manifest"
)

// archiveOf writes a tar.gz of headers with no content.
func archiveOf(t *testing.T, headers ...tar.Header) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "a.tgz"))
	must(t, err)
	defer file.Close()
	zipped := gzip.NewWriter(file)
	archive := tar.NewWriter(zipped)
	for _, h := range headers {
		must(t, archive.WriteHeader(&h))
	}
	must(t, zipped.Close())
	return file.Name()
}

func TestUnpackRefuses(t *testing.T) {
	for name, test := range map[string]struct {
		headers []tar.Header
		want    string
	}{
		"parent":    {[]tar.Header{{Name: "../x"}}, "leads outside"},
		"hard link": {[]tar.Header{{Name: "x", Typeflag: tar.TypeLink, Linkname: "../kept"}}, "leads outside"},
		"via link":  {[]tar.Header{{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "up/x"}}, `"up/x"`},
		"pipe":      {[]tar.Header{{Name: "x", Typeflag: tar.TypeFifo}}, "not a file"},
		"bomb":      {[]tar.Header{{Name: "x", Size: 17 << 30}}, "16 GiB"},
	} {
		t.Run(name, func(t *testing.T) {
			outside := folder(t, map[string]string{"kept": "as it was"})
			dir := filepath.Join(outside, "dir")
			wantError(t, Unpack(manifest.Artifact{}, archiveOf(t, test.headers...), dir), test.want)
			must(t, os.RemoveAll(dir))
			wantFiles(t, outside, map[string]string{"kept": "as it was"})
		})
	}
}

func TestUnpackReadsWhatOtherToolsWrite(t *testing.T) {
	dir := t.TempDir()
	must(t, Unpack(manifest.Artifact{URL: "https://example.com/a.TGZ?x=1"}, archiveOf(t,
		tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "abc"}},
		tar.Header{Name: "./", Typeflag: tar.TypeDir},
		tar.Header{Name: "./deep/a", Typeflag: tar.TypeSymlink, Linkname: "replaced"},
		tar.Header{Name: "./deep/a", Mode: 0o4666},
		tar.Header{Name: "./b", Typeflag: tar.TypeLink, Linkname: "./deep/a"},
	), dir))
	wantFiles(t, dir, map[string]string{"deep/a": "", "b": ""})
	if info, _ := os.Stat(filepath.Join(dir, "b")); info.Mode()&^0o644 != 0 {
		t.Errorf("got mode %v", info.Mode())
	}
}

func TestOtherURLIsOneExecutable(t *testing.T) {
	path, dir := filepath.Join(folder(t, map[string]string{"x": "#!"}), "x"), t.TempDir()
	must(t, Unpack(manifest.Artifact{URL: "https://example.com/v1/shop?as=a.tgz"}, path, dir))
	wantFiles(t, dir, map[string]string{"shop": "#!"})
	wantError(t, Unpack(manifest.Artifact{URL: "https://example.com/"}, path, dir), "file's name")
}
