package secret

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
)

// mask stands in for a secret, whatever its length.
const mask = "***"

// A Masker hides secrets in text. It is safe for concurrent use, and a nil one
// hides nothing.
type Masker struct {
	forms   []string
	longest int
}

// NewMasker returns a masker of the values, of each of their lines, and of all
// those as they would be written in JSON.
func NewMasker(values map[string]string) *Masker {
	m := &Masker{}
	for _, value := range values {
		m.add(value)
		for line := range strings.Lines(value) {
			// A line such as a lone brace gives nothing away, and is everywhere.
			if strings.ContainsFunc(line, letterOrDigit) {
				m.add(strings.TrimSpace(line))
			}
		}
	}
	slices.Sort(m.forms)
	m.forms = slices.Compact(m.forms)
	return m
}

func letterOrDigit(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// add takes in text as it is and as the common JSON encoders write it. They
// differ on HTML's characters, on slashes and on what is not ASCII.
func (m *Masker) add(text string) {
	if text == "" {
		return
	}
	forms := []string{text}
	for _, escaped := range []string{escapeJSON(text, true), escapeJSON(text, false)} {
		for _, form := range []string{escaped, escapeUnicode(escaped)} {
			forms = append(forms, form, strings.ReplaceAll(form, "/", `\/`))
		}
	}
	for _, form := range forms {
		m.forms, m.longest = append(m.forms, form), max(m.longest, len(form))
	}
}

func escapeJSON(text string, html bool) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(html)
	_ = encoder.Encode(text) //nolint:errchkjson // Every string has a JSON form.
	return b.String()[len(`"`) : b.Len()-len("\"\n")]
}

func escapeUnicode(text string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit <= unicode.MaxASCII {
			b.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// Mask returns text with each stretch that secrets cover replaced by "***".
func (m *Masker) Mask(text string) string {
	covered := m.cover(text)
	if covered == nil {
		return text
	}
	var b strings.Builder
	for i := range len(text) {
		if !covered[i] {
			b.WriteByte(text[i])
		} else if i == 0 || !covered[i-1] {
			b.WriteString(mask)
		}
	}
	return b.String()
}

// cover marks the bytes of text that belong to a secret, or returns nil if none
// do. Replacing one secret at a time would expose the rest of one that overlaps.
func (m *Masker) cover(text string) (covered []bool) {
	if m == nil {
		return nil
	}
	for _, form := range m.forms {
		for start, marked := 0, 0; ; start++ {
			offset := strings.Index(text[start:], form)
			if offset < 0 {
				break
			}
			if covered == nil {
				covered = make([]bool, len(text))
			}
			start += offset
			for marked = max(marked, start); marked < start+len(form); marked++ {
				covered[marked] = true
			}
		}
	}
	return covered
}

// Longest returns the length in bytes of the longest text that is masked. Text
// that was cut may end in a shorter piece of a secret, which Mask cannot see.
func (m *Masker) Longest() int {
	if m == nil {
		return 0
	}
	return m.longest
}
