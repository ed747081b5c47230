package ledger

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/pkg/events"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string, want map[string]int) *Ledger[int] {
	t.Helper()
	l, got, err := Open[int](dir)
	must(t, err)
	if !maps.Equal(got, want) {
		t.Fatalf("Open returned %v, want %v", got, want)
	}
	return l
}

func event(id string) events.Event {
	return events.New("/test", id, time.Now(), events.HostChanged{Host: "a"})
}

func TestValuesOutlastTheLedger(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	l := open(t, dir, nil)
	must(t, l.Save("a", 1))
	must(t, l.Save("a", 2))
	must(t, l.Save("../odd key", 3))
	must(t, l.Save("gone", 4))
	must(t, l.Delete("gone"))
	must(t, l.Delete("never there"))
	open(t, dir, map[string]int{"a": 2, "../odd key": 3})

	if info, err := os.Stat(filepath.Join(dir, "a.json")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("a.json: %v, %v", info, err)
	}
	if len(l.entries) != 2 {
		t.Errorf("%d entries are kept for 2 keys", len(l.entries))
	}
}

func TestFailedSaveChangesNothing(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, nil)
	must(t, l.Save("a", 1))
	if err := l.Save("a", 2, events.Event{}); err == nil {
		t.Fatal("an event that cannot be sent was saved")
	}
	open(t, dir, map[string]int{"a": 1})
	must(t, l.Save("a", 3))
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "a.json"), []byte(`{"format": 2, "unsent": "another shape"}`), 0o600))
	if _, _, err := Open[int](dir); err == nil || !strings.Contains(err.Error(), "a.json was written by a newer Drover") {
		t.Errorf("got %v", err)
	}
}

func TestDebrisDoesNotStopTheRest(t *testing.T) {
	dir := t.TempDir()
	must(t, open(t, dir, nil).Save("good", 1))
	for name, content := range map[string]string{
		"torn.json": `{"format": 1, "val`, "wrong.json": `{"format": 1, "value": "text"}`, ".good.json12345": "",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	log := flush(t, open(t, dir, map[string]int{"good": 1}), nil)
	if got := files(t, dir); got != ".good.json.spare good.json torn.json.corrupt wrong.json.corrupt" {
		t.Errorf("the folder holds %s", got)
	}
	if !strings.Contains(log, "torn.json.corrupt") || !strings.Contains(log, "wrong.json.corrupt") {
		t.Errorf("the log says %s", log)
	}
}

func TestADamagedFileIsMendedFromItsSpare(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, nil)
	must(t, l.Save("a", 1))
	must(t, l.Save("a", 2))
	for _, name := range []string{"a.json", ".a.json.spare", "a.json"} {
		must(t, os.Truncate(filepath.Join(dir, name), 5))
		l = open(t, dir, map[string]int{"a": 2})
	}
	must(t, l.Delete("a"))
	if got := files(t, dir); got != "" {
		t.Errorf("the folder holds %s", got)
	}
}

func files(t *testing.T, dir string) string {
	entries, err := os.ReadDir(dir)
	must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}
