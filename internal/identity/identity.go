// Package identity keeps random words that are made once and must then stay.
package identity

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover-fleet/drover/internal/durable"
)

// Load returns the identity of the service that owns a folder.
func Load(dir string) (string, error) { return Keep(filepath.Join(dir, "identity")) }

// Keep returns the word in a file, which it first makes, durably and for its
// owner's eyes alone, if there is none.
func Keep(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if word := strings.TrimSpace(string(content)); word != "" {
		return word, nil
	}
	word := rand.Text()
	return word, durable.Write(path, []byte(word+"\n"))
}
