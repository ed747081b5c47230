// Package redact masks secrets in a stream, wherever its writes happen to end.
package redact

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/drover-fleet/drover/internal/host/secret"
)

// MaxLine is the length in bytes past which a line is passed on in pieces.
const MaxLine = 16 << 10

// A Writer masks what is written to it. Its writes never fail.
type Writer struct {
	masker *secret.Masker
	emit   func(string)
	held   []byte
}

// NewWriter returns a writer that calls emit with masked text: either whole
// lines, or a piece of one that has no newline.
func NewWriter(secrets map[string]string, emit func(text string)) *Writer {
	return &Writer{masker: secret.NewMasker(secrets), emit: emit}
}

func (w *Writer) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	rest := w.held
	for n := w.ready(rest); n > 0; n = w.ready(rest) {
		w.emit(w.masker.Mask(string(rest[:n])))
		rest = rest[n:]
	}
	w.held = append(w.held[:0], rest...)
	return len(p), nil
}

// Flush passes on a last line that has no newline.
func (w *Writer) Flush() {
	if len(w.held) > 0 {
		w.emit(w.masker.Mask(string(w.held)))
		w.held = nil
	}
}

// ready returns how much of text can be masked without seeing what follows.
// A newline is a safe place to cut, since each line of a secret is masked too.
func (w *Writer) ready(text []byte) int {
	reach := MaxLine + max(1, w.masker.Longest())
	lines := bytes.LastIndexByte(text[:min(len(text), reach)], '\n') + 1
	if lines > 0 || len(text) < reach {
		return lines
	}
	for cut := MaxLine; cut > 0; cut-- {
		if utf8.RuneStart(text[cut]) && !w.exposes(text, cut) {
			return cut
		}
	}
	// Only a secret longer than a line, or bytes that are not text, come here.
	// The piece grows instead, up to the last place that can be judged.
	for cut := MaxLine; cut <= len(text)-w.masker.Longest(); cut++ {
		if !w.exposes(text, cut) {
			return cut
		}
	}
	return 0
}

// exposes reports whether cutting text would show anything that masking it whole
// would hide.
func (w *Writer) exposes(text []byte, cut int) bool {
	before := string(text[max(0, cut-w.masker.Longest()):cut])
	after := string(text[cut : cut+w.masker.Longest()])
	return w.shown(before)+w.shown(after) != w.shown(before+after)
}

func (w *Writer) shown(text string) string {
	return strings.ReplaceAll(w.masker.Mask(text), "*", "")
}
