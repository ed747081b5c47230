package report

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
)

var update = flag.Bool("update", false, "write the reports in testdata again")

func TestFiles(t *testing.T) {
	for name, all := range map[string][]events.Event{
		"running":     rolledBack()[:5],
		"rolled-back": rolledBack(),
		"rejected": history(changed(events.Pending), events.ReleaseFinished{
			Status: events.Rejected,
			Reason: "manifest:4: resources.api.replicas: must be a number or \"each\"\nmanifest:9: resources.api.prots: unknown key",
		}),
	} {
		r, dir, golden := applied(t, new(Report), all...), filepath.Join(t.TempDir(), "shop", "r-1"), filepath.Join("testdata", name)
		if *update {
			dir = golden
		}
		if err := r.WriteFiles(dir); err != nil {
			t.Fatal(err)
		}
		for file, mode := range map[string]fs.FileMode{".": 0o700, "report.json": 0o600, "report.md": 0o600} {
			if info, err := os.Stat(filepath.Join(dir, file)); err != nil || info.Mode().Perm() != mode {
				t.Errorf("%s/%s: got %v, %v; want mode %v", name, file, info, err, mode)
			}
			got, _ := os.ReadFile(filepath.Join(dir, file))
			if want, _ := os.ReadFile(filepath.Join(golden, file)); string(got) != string(want) {
				t.Errorf("%s/%s differs from testdata; if that is meant, run with -update:\n%s", name, file, got)
			}
		}
	}
}

func TestOnlyTheEndIsNull(t *testing.T) {
	if got := encoded(t, new(Report)); strings.Count(got, "null") != 1 || !strings.Contains(got, `"ended_at":null`) {
		t.Errorf("got %s", got)
	}
}

func TestLoad(t *testing.T) {
	js := bustest.Start(t).Connect().JetStream
	for _, release := range []string{"r-1", "", "../x"} {
		if _, err := Load(t.Context(), js, release); !errors.Is(err, ErrNotFound) {
			t.Errorf("%q: got %v, want ErrNotFound", release, err)
		}
	}
	bucket, err := js.ObjectStore(t.Context(), bus.ReportBucket)
	if err != nil {
		t.Fatal(err)
	}
	want := encoded(t, applied(t, new(Report), rolledBack()...))
	if _, err := bucket.PutString(t.Context(), "r-1", want); err != nil {
		t.Fatal(err)
	}
	if got, err := Load(t.Context(), js, "r-1"); err != nil || encoded(t, got) != want {
		t.Errorf("got %+v, %v", got, err)
	}
}
