// Package envfile reads and writes the files of NAME=VALUE lines by which commands
// find a fleet.
package envfile

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a variable's value, or "". The file may be UTF-16, as PowerShell writes it.
func Read(path, variable string) (string, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	for line := range bytes.Lines(data) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(string(line)), variable+"="); ok {
			return value, err
		}
	}
	return "", err
}

// Write replaces the file with one that only its owner can read.
func Write(path string, variables map[string]string) error {
	var text bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		fmt.Fprintf(&text, "%s=%s\n", name, variables[name])
	}
	return renameio.WriteFile(path, text.Bytes(), 0o600)
}
