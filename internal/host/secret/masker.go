package secret

import (
	"slices"
	"strings"
)

// mask stands in for a secret, whatever its length.
const mask = "***"

// A Masker hides secrets in text, as they are and as programs escape them. It is safe for
// concurrent use, and a nil one hides nothing.
type Masker struct {
	forms []string
	// layers is how many layers of escaping to look under, and reach the most bytes that a
	// form can take up in them.
	layers, reach int
}

// NewMasker returns a masker of the values, but for those that are [TooShort].
func NewMasker(values map[string]string) *Masker {
	m := &Masker{}
	for _, value := range values {
		m.forms = append(m.forms, formsOf(value)...)
		if strings.ContainsFunc(value, escapable) {
			m.layers = maxLayers
		}
	}
	slices.Sort(m.forms)
	m.forms = slices.Compact(m.forms)
	for _, form := range m.forms {
		m.reach = max(m.reach, len(form)*maxGrowth)
	}
	return m
}

// Mask returns text with each stretch that secrets cover replaced by "***".
func (m *Masker) Mask(text string) string { return m.MaskPart(text, 0, len(text)) }

// MaskPart masks text[from:to], taking the rest of text into account. Consecutive parts add
// up to what Mask makes of the whole.
func (m *Masker) MaskPart(text string, from, to int) string {
	covered := m.cover(text)
	if covered == nil {
		return text[from:to]
	}
	var b strings.Builder
	for i := from; i < to; i++ {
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
	if m.Reach() == 0 {
		return nil
	}
	viewOf(text, false).peel(m.layers, func(v view) {
		for _, form := range m.forms {
			for start, marked := 0, 0; ; start++ {
				offset := strings.Index(v.text[start:], form)
				if offset < 0 {
					break
				}
				if covered == nil {
					covered = make([]bool, len(text))
				}
				start += offset
				end := v.origin(start + len(form))
				for marked = max(marked, v.origin(start)); marked < end; marked++ {
					covered[marked] = true
				}
			}
		}
	})
	return covered
}

// Settled returns how much of text can be masked without seeing what follows it. The rest
// may turn out to be the beginning of a secret.
func (m *Masker) Settled(text string) int {
	// Each line of a secret is masked by itself, so no earlier line is in doubt.
	from := max(strings.LastIndexByte(text, '\n')+1, len(text)-m.Reach())
	settled := len(text)
	if from == settled {
		return settled
	}
	viewOf(text[from:], true).peel(m.layers, func(v view) {
		at := len(v.text)
		for _, form := range m.forms {
			for i := max(0, len(v.text)-len(form)+1); i < at; i++ {
				if strings.HasPrefix(form, v.text[i:]) {
					at = i
				}
			}
		}
		settled = min(settled, from+v.origin(at))
	})
	return settled
}

// Reach returns the most bytes that one secret can take up in a text.
func (m *Masker) Reach() int {
	if m == nil {
		return 0
	}
	return m.reach
}
