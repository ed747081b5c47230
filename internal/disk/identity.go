package disk

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Identity returns the identity of the service that owns a folder.
func Identity(dir string) (string, error) { return RandomWord(filepath.Join(dir, "identity")) }

// RandomWord returns the word in a file, which it first makes, durably and for its
// owner's eyes alone, if there is none.
func RandomWord(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if word := strings.TrimSpace(string(content)); word != "" {
		return word, nil
	}
	word := rand.Text()
	return word, Write(path, []byte(word+"\n"))
}
