package artifact

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/manifest"
)

func TestConcurrentUploadsLeaveOneGoodCopy(t *testing.T) {
	js := bustest.Start(t).Connect().JetStream
	files := map[string]string{"model": strings.Repeat("weights", 300_000)}
	p := packed(t, folder(t, files))
	var uploads errgroup.Group
	for range 4 {
		uploads.Go(func() error { return p.Upload(t.Context(), js) })
	}
	must(t, uploads.Wait())

	a, path, dir := manifest.Artifact{SHA256: p.SHA256}, filepath.Join(t.TempDir(), "cache", "a"), t.TempDir()
	must(t, Fetch(t.Context(), js, a, path, func(size int64) error {
		if size != p.Size {
			t.Errorf("asked for room for %d bytes, want %d", size, p.Size)
		}
		return nil
	}))
	must(t, Unpack(a, path, dir))
	wantFiles(t, dir, files)
	stream, err := js.Stream(t.Context(), "OBJ_"+bus.ArtifactBucket)
	must(t, err)
	if n := stream.CachedInfo().State.NumSubjects; n != 2 {
		t.Errorf("the bucket has %d subjects, want one record and one run of chunks", n)
	}
}

func TestArchiveChangedAfterPackingIsNotStored(t *testing.T) {
	js := bustest.Start(t).Connect().JetStream
	path := saved(t, packed(t, siteFolder(t)))
	p := packed(t, path)
	must(t, os.WriteFile(path, []byte("rebuilt"), 0o600))
	wantError(t, p.Upload(t.Context(), js), "changed after it was packed")
	if _, err := GetBytes(t.Context(), js, p.SHA256, maxSize); !errors.Is(err, ErrMissing) {
		t.Errorf("got %v, want ErrMissing", err)
	}
}

func TestBytes(t *testing.T) {
	js := bustest.Start(t).Connect().JetStream
	for _, text := range []string{"", "manifest"} {
		digest, err := PutBytes(t.Context(), js, []byte(text))
		must(t, err)
		if got, err := GetBytes(t.Context(), js, digest, int64(len(text))); err != nil || string(got) != text {
			t.Errorf("got %q, %v; want %q", got, err, text)
		}
		if _, err := GetBytes(t.Context(), js, digest, int64(len(text))-1); !errors.Is(err, ErrTooLarge) {
			t.Errorf("got %v, want ErrTooLarge", err)
		}
	}
	for _, digest := range []string{"", "no > digest", strings.Repeat("0", 64)} {
		if _, err := GetBytes(t.Context(), js, digest, 1); !errors.Is(err, ErrMissing) {
			t.Errorf("%q: got %v, want ErrMissing", digest, err)
		}
	}
}
