package redact_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/drover-fleet/drover/services/provisioner/internal/redact"
)

// pieces returns what is passed on when text is written size bytes at a time.
func pieces(text string, size int, secret string) (got []string) {
	w := redact.NewWriter(map[string]string{"KEY": secret}, func(piece string) { got = append(got, piece) })
	for chunk := range slices.Chunk([]byte(text), size) {
		_, _ = w.Write(chunk)
	}
	w.Flush()
	return got
}

func TestASecretIsMaskedWhereverAWriteEnds(t *testing.T) {
	const text = "a key-one\nkey-two b\nkey-two"
	for size := 1; size <= len(text); size++ {
		if got := strings.Join(pieces(text, size, "key-one\nkey-two"), ""); strings.Contains(got, "key") || !strings.Contains(got, " b\n") {
			t.Errorf("in writes of %d: got %q", size, got)
		}
	}
}

func TestALongLineIsNeverCutThroughASecret(t *testing.T) {
	const secret = "0123456789"
	for before := redact.MaxLine - 2*len(secret); before < redact.MaxLine+len(secret); before++ {
		head, tail := strings.Repeat("x", before), strings.Repeat("y", redact.MaxLine)
		got := pieces(head+secret+tail, 1000, secret)
		if strings.Join(got, "") != head+"***"+tail || len(got[0]) > redact.MaxLine {
			t.Errorf("after %d bytes: got %q, with %d bytes in the first piece", before, strings.Trim(strings.Join(got, ""), "xy"), len(got[0]))
		}
	}
}

func TestALongLineIsCutBetweenCharacters(t *testing.T) {
	for _, piece := range pieces(strings.Repeat("€", redact.MaxLine), 1000, "") {
		if !utf8.ValidString(piece) || len(piece) > redact.MaxLine {
			t.Errorf("a piece of %d bytes ends in %q", len(piece), piece[len(piece)-3:])
		}
	}
}

func TestBytesThatAreNotTextAreNotHeldBack(t *testing.T) {
	if got := pieces(strings.Repeat("\x80", 4*redact.MaxLine), 1000, "key"); len(got) < 4 {
		t.Errorf("got %d pieces", len(got))
	}
}
