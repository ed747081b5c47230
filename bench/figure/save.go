package figure

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Save adds figures to those in a JSON file, in the place of any of the same name,
// and returns them all. So one benchmark can be run again by itself.
func Save(path string, figures []*Figure) (all []*Figure, err error) {
	stored, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(stored, &all)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	for _, f := range figures {
		if at := slices.IndexFunc(all, func(old *Figure) bool { return old.Name == f.Name }); at >= 0 {
			all[at] = f
		} else {
			all = append(all, f)
		}
	}
	if stored, err = json.MarshalIndent(all, "", "  "); err != nil {
		return nil, err
	}
	return all, os.WriteFile(path, append(stored, '\n'), 0o644)
}

var tableInPage = regexp.MustCompile(`(?m)^\| Figure \| Subject \|.*\n(\|.*\n)*`)

// Publish replaces the table in a Markdown page, and the chart of the same name beside it.
func Publish(page string, figures []*Figure) error {
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	if !tableInPage.Match(text) {
		return fmt.Errorf("%s has no table of figures", page)
	}
	var chart bytes.Buffer
	if err := Chart(&chart, figures); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(page, tableInPage.ReplaceAllLiteral(text, []byte(Table(figures))), 0o644),
		os.WriteFile(strings.TrimSuffix(page, filepath.Ext(page))+".svg", chart.Bytes(), 0o644))
}
