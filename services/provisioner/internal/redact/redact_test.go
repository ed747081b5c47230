package redact_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/drover-fleet/drover/services/provisioner/internal/redact"
)

// pieces returns what is passed on when text is written size bytes at a time, and what
// is then left for Flush.
func pieces(text string, size int, secret string) (got []string, held string) {
	w := redact.NewWriter(map[string]string{"KEY": secret}, func(piece string) { got = append(got, piece) })
	for chunk := range slices.Chunk([]byte(text), size) {
		_, _ = w.Write(chunk)
	}
	passed := len(got)
	w.Flush()
	return got[:passed], strings.Join(got[passed:], "")
}

func TestASecretIsMaskedWhereverAWriteEnds(t *testing.T) {
	const odd = `p'w" \é😀&/`
	for _, c := range []struct{ secret, text, want string }{
		{"key-one\nkey-two", "a key-one\nb key-two c\nkey-two", "a ***\nb *** c\n***"},
		{"xyxy", "(xyxyxyx) xy", "(***x) xy"},
		{odd, "(" + odd + ")", "(***)"},
		{odd, `(p%27w%22+%5C%C3%A9%F0%9F%98%80%26%2F)`, "(***)"},
		{odd, `(p\\'w\" \\\\\u00e9\ud83d\ude00\u0026\/)`, "(***)"},
		{odd, `(p\'w" \\\xe9\U0001f600&/)`, "(***)"},
		{odd, `(p&#x27;w&quot; \é😀&amp;/)`, "(***)"},
	} {
		for size := 1; size <= len(c.text); size++ {
			if got, held := pieces(c.text, size, c.secret); strings.Join(got, "")+held != c.want {
				t.Errorf("%s in writes of %d: got %q and %q", c.text, size, got, held)
			}
		}
	}
}

func TestALongLineIsNeverCutThroughASecret(t *testing.T) {
	const secret, size = "0123456789", 16 << 10
	for before := size - 2*len(secret); before < size+len(secret); before++ {
		head, tail := strings.Repeat("x", before), strings.Repeat("y", size)
		if got, held := pieces(head+secret+tail, size, secret); strings.Join(got, "")+held != head+"***"+tail {
			t.Errorf("after %d bytes: got %q", before, strings.Trim(strings.Join(got, ""), "xy"))
		}
	}
}

func TestALongLineIsCutBetweenCharacters(t *testing.T) {
	got, _ := pieces(strings.Repeat("€", 10_000), 1000, "")
	if len(got) < 2 || slices.ContainsFunc(got, func(piece string) bool { return !utf8.ValidString(piece) }) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyWhatMayBeginASecretIsHeldBack(t *testing.T) {
	for text, want := range map[string]string{
		"Applying 0002...":          "",
		"10%\r20%\r":                "",
		"the key is s3c":            "s3c",
		"the key is s3cret%4":       "s3cret%4",
		"not s3c\n":                 "",
		strings.Repeat("\x80", 999): "",
	} {
		if got, held := pieces(text, 7, "s3cret@home"); held != want || strings.Join(got, "")+held != text {
			t.Errorf("%q: passed on %q, and held back %q", text, got, held)
		}
	}
}
