package provisioner

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-fleet/drover/internal/disk/format"
	"github.com/drover-fleet/drover/services/provisioner/internal/supervisor"
)

func TestANewerJournalIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "run.jsonl"), []byte(`{"number": "one", "format": 2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := supervisor.Find(t.Context(), supervisor.Folder(dir)); !errors.Is(err, format.ErrNewer) {
		t.Errorf("got %v", err)
	}
}
