// Package plain makes users' text safe to show.
package plain

import (
	"strconv"
	"strings"
	"unicode"
)

// Line returns s with every control character but the tab written as an escape,
// so that it stays on one line and cannot steer a terminal.
func Line(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Clip returns s, cut to about limit bytes and marked if it was longer.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}

// Count returns a number with its noun: "1 host", "3 hosts".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
