// Package redact masks secrets in a stream, wherever its writes happen to end.
package redact

import (
	"strings"
	"unicode/utf8"

	"github.com/drover-fleet/drover/internal/host/secret"
)

// A Writer masks what is written to it, and passes it on at once. It holds back only an end
// that may be the beginning of a secret or of a character. Its writes never fail.
type Writer struct {
	masker *secret.Masker
	emit   func(string)
	// line is the end of the unfinished line. Its first sent bytes have been passed on, and are
	// kept because a secret that is still to come may overlap them.
	line string
	sent int
}

// NewWriter returns a writer that calls emit with masked text, which need not end a line.
func NewWriter(secrets map[string]string, emit func(text string)) *Writer {
	return &Writer{masker: secret.NewMasker(secrets), emit: emit}
}

func (w *Writer) Write(p []byte) (int, error) {
	w.line += string(p)
	w.pass(w.masker.Settled(wholeCharacters(w.line)))
	return len(p), nil
}

// Flush passes on what was held back, once nothing more is to come.
func (w *Writer) Flush() { w.pass(len(w.line)) }

func (w *Writer) pass(to int) {
	if to <= w.sent {
		return
	}
	if text := w.masker.MaskPart(w.line, w.sent, to); text != "" {
		w.emit(text)
	}
	done := max(strings.LastIndexByte(w.line[:to], '\n')+1, to-w.masker.Reach())
	w.line, w.sent = w.line[done:], to-done
}

// wholeCharacters returns text without a last character that lacks some of its bytes.
func wholeCharacters(text string) string {
	for at := max(0, len(text)-utf8.UTFMax+1); at < len(text); at++ {
		if !utf8.FullRuneInString(text[at:]) {
			return text[:at]
		}
	}
	return text
}
