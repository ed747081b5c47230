package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/drover-fleet/drover/internal/disk"
	"github.com/drover-fleet/drover/internal/disk/format"
	"github.com/drover-fleet/drover/pkg/events"
)

const (
	fileFormat = 1

	suffix        = ".json"
	corruptSuffix = ".corrupt"
	// tempPattern matches what renameio leaves when a write is cut short.
	tempPattern = ".*" + suffix + "[0-9]*"
)

// A record is what a key's file holds.
type record struct {
	Format int `json:"format"`
	// Value is absent once the key has been deleted.
	Value  json.RawMessage `json:"value,omitempty"`
	Unsent []events.Event  `json:"unsent,omitempty"`
}

func (l *Ledger[T]) path(key string) string {
	return filepath.Join(l.dir, url.PathEscape(key)+suffix)
}

// write replaces the file at path, or removes it if there is nothing to keep. A new
// value goes to the spare first, which is thus never older than its file.
func (r record) write(path string, newValue bool) error {
	if r.Value == nil && len(r.Unsent) == 0 {
		disk.RemoveSpare(path)
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	r.Format = fileFormat
	content, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if newValue {
		disk.WriteSpare(path, content)
	}
	return renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// listKeys readies dir for use and returns the keys that have a file in it.
func listKeys(dir string) ([]string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var keys []string
	for _, file := range files {
		escaped, ours := strings.CutSuffix(file.Name(), suffix)
		if key, err := url.PathUnescape(escaped); ours && err == nil && url.PathEscape(key) == escaped {
			keys = append(keys, key)
		} else if temp, _ := filepath.Match(tempPattern, file.Name()); temp {
			_ = os.Remove(filepath.Join(dir, file.Name())) // One that stays does no harm.
		}
	}
	return keys, nil
}

// load reads key's file into its entry and values. If both it and its spare are
// damaged, it sets the file aside.
func (l *Ledger[T]) load(key string, values map[string]T) error {
	path := l.path(key)
	content, err := disk.ReadWithSpare(path, func(content []byte) bool {
		_, _, err := decode[T](content)
		return err == nil || errors.Is(err, format.ErrNewer)
	})
	if err != nil {
		return err
	}
	stored, value, err := decode[T](content)
	if errors.Is(err, format.ErrNewer) {
		return fmt.Errorf("%s was %w", path, err)
	}
	if err != nil {
		l.setAside = append(l.setAside, fmt.Errorf("%s: %w", path+corruptSuffix, err))
		return os.Rename(path, path+corruptSuffix)
	}
	if stored.Value != nil {
		values[key] = value
	}
	e := l.lock(key)
	defer l.unlock(e)
	e.record = stored
	return nil
}

func decode[T any](content []byte) (stored record, value T, err error) {
	switch err = format.Decode(content, "format", fileFormat, &stored); {
	case err != nil:
	case stored.Format < 1:
		err = errors.New("it names no format")
	case stored.Value != nil:
		err = json.Unmarshal(stored.Value, &value)
	}
	return stored, value, err
}
