package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/drover-fleet/drover/internal/format"
	"github.com/drover-fleet/drover/internal/identity"
	"github.com/drover-fleet/drover/internal/wire"
)

const (
	tableFile   = "table.json"
	tableFormat = 1
)

// A table holds every backend by instance id, and an entry for each tunnelled host.
type table map[string]wire.Backend

type storedTable struct {
	Format   int   `json:"format"`
	Backends table `json:"backends"`
}

// A folder is where a gateway keeps what must outlast it, and a power cut too.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// identity returns the gateway's identity, which it makes on first use.
func (f folder) identity() (string, error) {
	return identity.Load(string(f))
}

// load returns the stored table, or nil if there is none.
func (f folder) load() (table, error) {
	path := f.path(tableFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var stored storedTable
	if err := format.Decode(content, "format", tableFormat, &stored); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return stored.Backends, nil
}

func (f folder) save(backends table) error {
	content, err := json.Marshal(storedTable{Format: tableFormat, Backends: backends})
	if err != nil {
		return err
	}
	return f.write(tableFile, content)
}

// discard deletes the stored table.
func (f folder) discard() error {
	if err := os.Remove(f.path(tableFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return f.sync()
}

func (f folder) write(name string, content []byte) error {
	if err := renameio.WriteFile(f.path(name), content, 0o600, renameio.WithTempDir(string(f))); err != nil {
		return err
	}
	return f.sync()
}

func (f folder) sync() error {
	dir, err := os.Open(string(f))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
