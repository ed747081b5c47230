package plain

import (
	"fmt"
	"slices"
	"strings"
)

// MaxListed bounds what a release says it is waiting for.
const MaxListed = 8

// List joins names for a message, and counts those past the first few.
func List(names []string) string {
	const shown = 8
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > shown:
		names = append(slices.Clone(names[:shown]), fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(names, ", ")
}
