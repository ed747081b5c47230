package secret

import (
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// maxLayers covers the likes of a repr of a URL, in a log that is written as JSON.
	maxLayers = 3
	// maxGrowth is the most bytes that those layers are taken to make of one.
	maxGrowth = 16
	// maxUnfinished is the length of the longest escape that lacks its end.
	maxUnfinished = len(`\ud83d\U0001f60`)
)

// An escaping is a way to spell characters with others. Encoders disagree on which
// characters they escape, so a secret is looked for in the decoded text.
type escaping struct {
	// escape matches one escape, and unfinished the end of a text that may be the start of one.
	escape, unfinished *regexp.Regexp
	decode             func(escape string) string
}

var escapings = []escaping{
	{ // URLs
		escape:     regexp.MustCompile(`%[[:xdigit:]]{2}`),
		unfinished: regexp.MustCompile(`%[[:xdigit:]]?$`),
		decode: func(escape string) string {
			text, _ := url.PathUnescape(escape) // The pattern admits only valid ones.
			return text
		},
	},
	{ // JSON, and the quoted strings of Python, Ruby, JavaScript, Go and Rust
		escape: regexp.MustCompile(`\\(u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|u[[:xdigit:]]{4}|u\{[[:xdigit:]]{1,6}\}|` +
			`U[[:xdigit:]]{8}|x[[:xdigit:]]{2}|[0-3][0-7]{2}|.)`),
		unfinished: regexp.MustCompile(`(\\u[dD][89abAB][[:xdigit:]]{2})?(\\([uUx0-3][[:xdigit:]{]{0,7})?)?$`),
		decode:     decodeBackslash,
	},
	{ // HTML, as on a framework's error page
		escape:     regexp.MustCompile(`&(amp|lt|gt|quot|apos|#[0-9]{1,7}|#[xX][[:xdigit:]]{1,6});`),
		unfinished: regexp.MustCompile(`&#?[[:alnum:]]{0,7}$`),
		decode:     html.UnescapeString,
	},
}

// escapable reports whether any encoder escapes r.
func escapable(r rune) bool {
	return r >= utf8.RuneSelf || !letterOrDigit(r) && !strings.ContainsRune("-_.", r)
}

func decodeBackslash(escape string) string {
	if digits, ok := strings.CutPrefix(escape, `\u{`); ok {
		code, _ := strconv.ParseInt(strings.TrimSuffix(digits, "}"), 16, 32) // The pattern admits only valid ones.
		return string(rune(code))
	}
	text, err := strconv.Unquote(`"` + escape + `"`)
	// Only JSON has surrogate pairs. Any other escape, such as \' or \#, is the character itself.
	if err != nil && json.Unmarshal([]byte(`"`+escape+`"`), &text) != nil {
		return escape[1:]
	}
	return text
}

// A view is a text with some layers of escaping undone.
type view struct {
	text string
	// origin returns the offset in the original text of one in this.
	origin func(int) int
	// open is true if more text may follow. An escape that it would finish is left out.
	open bool
}

func viewOf(text string, open bool) view {
	return view{text, func(offset int) int { return offset }, open}
}

// peel visits v, and each view that lies up to this many layers under it.
func (v view) peel(layers int, visit func(view)) {
	visit(v)
	if layers == 0 {
		return
	}
	for _, e := range escapings {
		if under := v.undo(e); under.text != v.text {
			under.peel(layers-1, visit)
		}
	}
}

// undo returns v with one layer of e decoded.
func (v view) undo(e escaping) view {
	text := v.text
	if v.open {
		text = strings.TrimSuffix(text, e.unfinished.FindString(text[max(0, len(text)-maxUnfinished):]))
	}
	// An anchor is the end of an escape, in both texts. Up to the next, they run side by side.
	type anchor struct{ decoded, escaped int }
	anchors, last := []anchor{{}}, 0
	var decoded strings.Builder
	for _, at := range e.escape.FindAllStringIndex(text, -1) {
		decoded.WriteString(text[last:at[0]])
		decoded.WriteString(e.decode(text[at[0]:at[1]]))
		last = at[1]
		anchors = append(anchors, anchor{decoded.Len(), last})
	}
	return view{text: decoded.String() + text[last:], open: v.open, origin: func(offset int) int {
		a := anchors[sort.Search(len(anchors), func(i int) bool { return anchors[i].decoded > offset })-1]
		return v.origin(min(a.escaped+offset-a.decoded, len(text)))
	}}
}
