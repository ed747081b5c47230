package planning_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/planning/sim"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata with what happens now")

// In a transcript, "> " begins a command of [sim.World.Do] and "| " continues it.
// "# " begins a comment, and "== " a new world. All else is what the commands gave.
func TestTranscripts(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no transcripts")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got, err := play(string(want))
			if err != nil {
				t.Fatalf("%v, after:\n%s", err, got[max(0, strings.LastIndex(got, "== ")):])
			}
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
				return
			}
			gotLines, wantLines := strings.Split(got+"(the end)", "\n"), strings.Split(string(want)+"(the end)", "\n")
			for n := range min(len(gotLines), len(wantLines)) {
				if gotLines[n] != wantLines[n] {
					t.Fatalf("%s:%d (-update rewrites it):\n got: %s\nwant: %s", path, n+1, gotLines[n], wantLines[n])
				}
			}
		})
	}
}

// play runs a transcript's commands, and returns it with what they gave.
func play(transcript string) (string, error) {
	var out strings.Builder
	world, lines := sim.New(), strings.Split(strings.TrimSuffix(transcript, "\n"), "\n")
	for n, line := range lines {
		if !strings.HasPrefix(line, "  ") {
			fmt.Fprintln(&out, line)
		}
		if strings.HasPrefix(line, "== ") {
			world = sim.New()
		}
		command, ok := strings.CutPrefix(line, "> ")
		if !ok {
			continue
		}
		for _, next := range lines[n+1:] {
			more, ok := strings.CutPrefix(next, "| ")
			if !ok {
				break
			}
			command += "\n" + more
		}
		told, err := world.Do(command)
		for _, line := range told {
			fmt.Fprintln(&out, "  "+world.Shorten(line))
		}
		if err != nil {
			return out.String(), err
		}
	}
	return out.String(), nil
}
