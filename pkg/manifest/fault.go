package manifest

import (
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/text/plain"
)

// A Fault is one thing that is wrong with a manifest.
type Fault struct {
	// File is the name of a [File], or "--var" for a fault in an override.
	File string `json:"file,omitempty"`
	// Line counts from 1. It is 0 when no one line is at fault.
	Line int `json:"line,omitempty"`
	// Field is a path such as "resources.api.checks[0].timeout".
	Field   string `json:"field,omitempty"`
	Problem string `json:"problem"`
}

// String returns "file:line: field: problem", less the parts that f lacks. It
// is one line, and safe to print whatever the manifest held.
func (f Fault) String() string {
	where := f.File
	switch {
	case f.Line > 0 && f.File == "":
		where = "line " + strconv.Itoa(f.Line)
	case f.Line > 0:
		where += ":" + strconv.Itoa(f.Line)
	}
	var parts []string
	for _, part := range []string{where, f.Field, f.Problem} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return plain.Line(strings.Join(parts, ": "))
}

// Faults is the error that [Parse] returns, in file and line order.
type Faults []Fault

// Error returns one fault a line.
func (fs Faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}
