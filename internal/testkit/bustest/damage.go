package bustest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-fleet/drover/internal/bus"
)

// Dir returns the folder in which the server keeps its store.
func (s *Server) Dir() string { return s.config.Dir }

// A Damage returns what a failing disk leaves of a file.
type Damage func(content []byte) []byte

// Flip damages the byte in the middle of a file.
func Flip(content []byte) []byte {
	if len(content) > 0 {
		content[len(content)/2] ^= 1
	}
	return content
}

// Halve cuts a file in the middle.
func Halve(content []byte) []byte { return content[:len(content)/2] }

// Empty leaves nothing of a file.
func Empty([]byte) []byte { return nil }

// DamageState damages each block file of the state's stream, in the folder of a
// server that has stopped.
func DamageState(t testing.TB, dir string, damage Damage) {
	t.Helper()
	blocks := stateFiles(dir, "*.blk")
	if len(blocks) == 0 {
		t.Fatalf("%s holds no state", dir)
	}
	for _, block := range blocks {
		content, err := os.ReadFile(block)
		if err == nil {
			err = os.WriteFile(block, damage(content), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// DropIndex deletes the index of the state's stream, as if the server had crashed before
// it wrote one. NATS then finds damage as it starts, and otherwise only when it reads.
func DropIndex(t testing.TB, dir string) {
	t.Helper()
	for _, index := range stateFiles(dir, "index.db") {
		if err := os.Remove(index); err != nil {
			t.Fatal(err)
		}
	}
}

func stateFiles(dir, pattern string) []string {
	files, _ := filepath.Glob(filepath.Join(dir, "jetstream", "*", "streams", bus.StateStream, "msgs", pattern)) // The pattern is sound.
	return files
}
