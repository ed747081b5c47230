package logfile

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

// Read answers a query from the log in dir. A position that has been rotated
// away stands for the oldest line that is left.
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
	room := query.Limit
	for _, s := range all {
		if page.More || page.Position >= s.end() {
			continue
		}
		from := max(page.Position, s.start)
		page.Position = from
		if err := s.read(&page, room); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return page, err
		}
		room -= int(page.Position - from)
	}
	return page, nil
}

// read adds the whole lines that follow the page's position, while there is room.
func (s segment) read(page *driver.LogPage, room int) error {
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewReader(io.NewSectionReader(file, page.Position-s.start, s.end()-page.Position))
	for {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if page.More = room <= 0; page.More || err != nil {
			return err
		}
		page.Lines = append(page.Lines, strings.TrimSuffix(line[:len(line)-1], "\r"))
		page.Position += int64(len(line))
		room -= len(line)
	}
}

// tail returns the position of the last n lines: just past the newline that has
// n more after it.
func tail(all []segment, n int) (int64, error) {
	block := make([]byte, 32<<10)
	for _, s := range slices.Backward(all) {
		for end := s.size; end > 0; {
			block := block[:min(end, int64(len(block)))]
			end -= int64(len(block))
			if err := s.readAt(block, end); errors.Is(err, fs.ErrNotExist) {
				return 0, nil
			} else if err != nil {
				return 0, err
			}
			for i, b := range slices.Backward(block) {
				if b != '\n' {
					continue
				}
				if n <= 0 {
					return s.start + end + int64(i) + 1, nil
				}
				n--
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
