package logfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

// maxOverrun is how far a page may go past its limit in order to end with a whole line.
const maxOverrun = 16 << 10

// Read answers a query from the log in dir. A position that has been rotated
// away stands for the oldest text that is left.
func Read(dir string, query driver.LogQuery) (driver.LogPage, error) {
	all, err := segments(dir)
	if err != nil {
		return driver.LogPage{}, err
	}
	var page driver.LogPage
	if query.After != nil {
		page.Position = *query.After
	} else if page.Position, err = tail(all, query.Tail); err != nil {
		return page, err
	}
	var text []byte
	for _, s := range all {
		from := max(page.Position, s.start)
		block := make([]byte, max(0, min(s.end()-from, int64(query.Limit+maxOverrun-len(text)))))
		if len(block) == 0 {
			continue
		}
		if err := s.readAt(block, from-s.start); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return page, err
		}
		text, page.Position = append(text, block...), from+int64(len(block))
	}
	size := pageSize(text, query.Limit)
	page.Position -= int64(len(text) - size)
	page.More = page.Position < end(all)
	for line := range strings.Lines(string(text[:size])) {
		line, ended := strings.CutSuffix(line, "\n")
		if page.Unfinished = !ended; ended {
			line = strings.TrimSuffix(line, "\r")
		}
		page.Lines = append(page.Lines, escapeInvalid(line))
	}
	return page, nil
}

// pageSize returns where a page of text ends: with the line that reaches the limit, or else
// between two characters of it.
func pageSize(text []byte, limit int) int {
	if limit <= 0 {
		return 0
	}
	if len(text) <= limit {
		return len(text)
	}
	if rest := bytes.IndexByte(text[limit-1:], '\n'); rest >= 0 {
		return limit + rest
	}
	for limit < len(text) && !utf8.RuneStart(text[limit]) {
		limit++
	}
	return limit
}

// escapeInvalid writes each byte that is not UTF-8 as \xNN. JSON would turn all of them
// into the same character.
func escapeInvalid(line string) string {
	if utf8.ValidString(line) {
		return line
	}
	var b strings.Builder
	for line != "" {
		r, size := utf8.DecodeRuneInString(line)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&b, `\x%02x`, line[0])
		} else {
			b.WriteRune(r)
		}
		line = line[size:]
	}
	return b.String()
}

// end returns the position that follows all that was written.
func end(all []segment) int64 {
	if len(all) == 0 {
		return 0
	}
	return all[len(all)-1].end()
}

// tail returns the position of the last n lines, of which the last may have no newline yet.
func tail(all []segment, n int) (int64, error) {
	if n <= 0 {
		return end(all), nil
	}
	block := make([]byte, 32<<10)
	for _, s := range slices.Backward(all) {
		// The log's last byte begins no line, whatever it is.
		for offset := min(s.size, end(all)-1-s.start); offset > 0; {
			block := block[:min(offset, int64(len(block)))]
			offset -= int64(len(block))
			if err := s.readAt(block, offset); errors.Is(err, fs.ErrNotExist) {
				return 0, nil
			} else if err != nil {
				return 0, err
			}
			for i, b := range slices.Backward(block) {
				if b != '\n' {
					continue
				}
				if n--; n == 0 {
					return s.start + offset + int64(i) + 1, nil
				}
			}
		}
	}
	return 0, nil
}

func (s segment) readAt(block []byte, offset int64) error {
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.ReadAt(block, offset)
	return err
}
