package backup

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/drover-fleet/drover/internal/format"
	"github.com/drover-fleet/drover/internal/store"
)

// A Backup is an open file that has been found whole.
type Backup struct {
	index
	zip   *zip.ReadCloser
	state store.Dump
}

// Open reads a backup from end to end, so that a damaged one is refused before
// anything is replaced.
func Open(path string) (*Backup, error) {
	archive, err := zip.OpenReader(path)
	if errors.Is(err, zip.ErrFormat) {
		return nil, fmt.Errorf("%s is not a backup, or has been cut short", path)
	}
	if err != nil {
		return nil, err
	}
	b := &Backup{zip: archive}
	if err := b.verify(); err != nil {
		archive.Close()
		return nil, fmt.Errorf("%s cannot be restored: %w", path, err)
	}
	return b, nil
}

// Close closes the file.
func (b *Backup) Close() { b.zip.Close() }

func (b *Backup) verify() error {
	if err := decode(b, indexEntry, Format, &b.index); err != nil {
		return err
	}
	if err := decode(b, stateEntry, store.Format, &b.state); err != nil {
		return err
	}
	if _, err := b.state.State(); err != nil {
		return err
	}
	entries := []string{eventsEntry}
	for _, o := range b.Objects {
		entries = append(entries, o.entry())
	}
	for _, name := range entries {
		// An entry's checksum is compared at its end.
		if err := b.read(name, func(r io.Reader) error {
			_, err := io.Copy(io.Discard, r)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func decode[T index | store.Dump](b *Backup, name string, known int, into *T) error {
	content, err := fs.ReadFile(b.zip, name)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("it is not a backup, since it has no %s", name)
	}
	if err == nil {
		err = format.Decode(content, "format", known, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (b *Backup) read(name string, use func(io.Reader) error) error {
	entry, err := b.zip.Open(name)
	if err != nil {
		return err
	}
	defer entry.Close()
	if err := use(entry); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
