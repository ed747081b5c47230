package manifest

import (
	"fmt"
	"iter"
	"strings"
)

// maxSuggestions keeps the search for near misses from growing with the square
// of the input, when nobody would read that far.
const maxSuggestions = 100

// suggest returns the end of a message that offers the candidate which word is
// most likely a slip for, or "" if none is near.
func (p *parser) suggest(word string, candidates iter.Seq[string]) string {
	if len(p.faults) >= maxSuggestions || len(word) > 64 {
		return ""
	}
	best, least := "", min(2, (len(word)+1)/3)
	for candidate := range candidates {
		if candidate == word || max(len(candidate)-len(word), len(word)-len(candidate)) > least {
			continue
		}
		d := editDistance(strings.ToLower(word), strings.ToLower(candidate))
		if d < least || d == least && (best == "" || candidate < best) {
			best, least = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// editDistance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func editDistance(a, b string) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, last, row = last, row, older
		row[0] = i + 1
		for j := range len(b) {
			cost := 1
			if a[i] == b[j] {
				cost = 0
			}
			row[j+1] = min(last[j]+cost, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
