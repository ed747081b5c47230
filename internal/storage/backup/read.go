package backup

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/drover-fleet/drover/internal/disk/format"
	"github.com/drover-fleet/drover/internal/storage/store"
)

// A Backup is an open file that has been found whole.
type Backup struct {
	index
	file  *os.File
	zip   *zip.Reader
	state store.Dump
}

// Open reads a backup from end to end, so that a damaged one is refused before
// anything is replaced. The path may be that of a pipe.
func Open(path string) (*Backup, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	switch info, err := file.Stat(); {
	case err == nil && info.IsDir():
		file.Close()
		return nil, fmt.Errorf("%s is a folder, and a backup is one file", path)
	case err == nil && info.Mode().Type() == fs.ModeNamedPipe:
		defer file.Close()
		return Read(path, file)
	}
	return load(path, file)
}

// Read is [Open] for a stream, which errors call name. A zip file is read from its
// end, so the stream is copied to a temporary file. That has no name, and so leaves
// no secret behind.
func Read(name string, stream io.Reader) (*Backup, error) {
	file, err := os.CreateTemp("", "drover-restore-")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(file.Name()); err == nil {
		_, err = io.Copy(file, stream)
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("copying %s to a temporary file: %w", name, err)
	}
	return load(name, file)
}

// load takes file over.
func load(name string, file *os.File) (*Backup, error) {
	b := &Backup{file: file}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		b.zip, err = zip.NewReader(file, size)
	}
	if errors.Is(err, zip.ErrFormat) {
		b.Close()
		return nil, fmt.Errorf("%s is not a backup, or has been cut short", name)
	}
	if err == nil {
		err = b.verify()
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("%s cannot be restored: %w", name, err)
	}
	return b, nil
}

// Close closes the file.
func (b *Backup) Close() { b.file.Close() }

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
	if err := b.readEvents(func([]message) error { return nil }); err != nil {
		return err
	}
	for _, o := range b.Objects {
		// An entry's checksum is compared at its end.
		if err := b.read(o.entry(), func(r io.Reader) error {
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
