// Package logfile keeps the latest lines of an instance's output in a folder of
// bounded size.
//
// A position counts bytes from the start of all that was ever written. Each file
// is named after the position of its first byte, so a position stays good
// through rotation and a reader needs no lock.
package logfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	suffix = ".log"
	// keptFiles is the file being written and the one before it.
	keptFiles = 2
)

// A segment is one file of a log.
type segment struct {
	path        string
	start, size int64
}

func (s segment) end() int64 { return s.start + s.size }

// segments lists a log's files, oldest first.
func segments(dir string) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found []segment
	for _, entry := range entries {
		start, nameErr := strconv.ParseInt(strings.TrimSuffix(entry.Name(), suffix), 10, 64)
		if info, err := entry.Info(); err == nil && nameErr == nil {
			found = append(found, segment{filepath.Join(dir, entry.Name()), start, info.Size()})
		}
	}
	return found, nil
}

// A Writer adds to a log. Only one may be in use for a folder.
type Writer struct {
	// Dir is the log's folder, which must exist.
	Dir string
	// FileSize is the size in bytes at which a new file is begun.
	FileSize int64

	file *os.File
	size int64
	// midLine is true if the last text had no newline at its end.
	midLine bool
}

// Append adds text, which need not end a line. After an error the text is
// lost, the log is whole, and the writer can be used again.
func (w *Writer) Append(text string) error {
	if w.file == nil || !w.fits(w.size, text) {
		if err := errors.Join(w.closeFile(), w.open(text)); err != nil {
			return err
		}
	}
	if _, err := w.file.WriteString(text); err != nil {
		return errors.Join(err, w.file.Truncate(w.size))
	}
	w.size, w.midLine = w.size+int64(len(text)), !strings.HasSuffix(text, "\n")
	return nil
}

func (w *Writer) fits(size int64, text string) bool {
	return size == 0 || size+int64(len(text)) <= w.FileSize
}

// open opens the file that text belongs in.
func (w *Writer) open(text string) error {
	all, err := segments(w.Dir)
	if err != nil {
		return err
	}
	var last segment
	if len(all) > 0 {
		last = all[len(all)-1]
	}
	if !w.fits(last.size, text) {
		for _, old := range all[:max(0, len(all)+1-keptFiles)] {
			if err := os.Remove(old.path); err != nil {
				return err
			}
		}
		last = segment{start: last.end()}
	}
	path := filepath.Join(w.Dir, fmt.Sprintf("%016d%s", last.start, suffix))
	w.size = last.size
	w.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return err
}

// Close ends the last line, so that the next run begins its own, and closes the file.
func (w *Writer) Close() (err error) {
	if w.midLine {
		err = w.Append("\n")
	}
	return errors.Join(err, w.closeFile())
}

func (w *Writer) closeFile() error {
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
