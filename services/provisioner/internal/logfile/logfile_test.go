package logfile_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
	"github.com/drover-fleet/drover/services/provisioner/internal/logfile"
)

func TestReadingARotatedLog(t *testing.T) {
	// Lines take 2 bytes and a file holds 3, so 6 to 8 and 9 are left. Each has
	// a writer of its own, as the runs of one instance do.
	dir := t.TempDir()
	for i := range 10 {
		w := logfile.Writer{Dir: dir, FileSize: 6}
		if err := w.Append(fmt.Sprint(i)); err != nil {
			t.Fatal(err)
		}
		w.Close()
	}
	for name, c := range map[string]struct {
		query driver.LogQuery
		want  driver.LogPage
	}{
		"no tail":              {driver.LogQuery{Limit: 99}, driver.LogPage{Position: 20}},
		"a tail of two files":  {driver.LogQuery{Tail: 2, Limit: 99}, driver.LogPage{Lines: []string{"8", "9"}, Position: 20}},
		"a tail of everything": {driver.LogQuery{Tail: 99, Limit: 99}, driver.LogPage{Lines: []string{"6", "7", "8", "9"}, Position: 20}},
		"a lost position":      {driver.LogQuery{After: new(int64(2)), Limit: 4}, driver.LogPage{Lines: []string{"6", "7"}, Position: 16, More: true}},
		"the end of a file":    {driver.LogQuery{After: new(int64(16)), Limit: 2}, driver.LogPage{Lines: []string{"8"}, Position: 18, More: true}},
		"the end":              {driver.LogQuery{After: new(int64(20)), Limit: 99}, driver.LogPage{Position: 20}},
		"no room":              {driver.LogQuery{Tail: 1}, driver.LogPage{Position: 18, More: true}},
	} {
		if got, err := logfile.Read(dir, c.query); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

func TestALineIsShownWholeWhateverItHolds(t *testing.T) {
	w := logfile.Writer{Dir: t.TempDir(), FileSize: 40 << 10}
	defer w.Close()
	half := strings.Repeat("€", 10_000)
	for _, text := range []string{half, half + "\ncaf\xe9\r\n", "no newline"} {
		if err := w.Append(text); err != nil {
			t.Fatal(err)
		}
	}
	for _, limit := range []int{1000, 1 << 20} {
		var got strings.Builder
		page := driver.LogPage{More: true}
		for query := (driver.LogQuery{Tail: 3, Limit: limit}); page.More; query.After = new(page.Position) {
			var err error
			if page, err = logfile.Read(w.Dir, query); err != nil {
				t.Fatal(err)
			}
			if got.WriteString(strings.Join(page.Lines, "|")); !page.Unfinished {
				got.WriteString("|")
			}
		}
		if got.String() != half+half+`|caf\xe9|no newline` {
			t.Errorf("in pages of %d: got %d bytes: %q", limit, got.Len(), strings.ReplaceAll(got.String(), "€", ""))
		}
	}
}
