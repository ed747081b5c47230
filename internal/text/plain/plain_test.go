package plain_test

import (
	"testing"

	"github.com/drover-fleet/drover/internal/text/plain"
)

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		"größe\t'1' \\n":     "größe\t'1' \\n",
		"a\r\nb":             `a\r\nb`,
		"\x1b[2J\u009b\x00":  `\x1b[2J\u009b\x00`,
		"\u202eabc\u2028def": `\u202eabc\u2028def`,
		"\x9b2J":             "\ufffd2J",
	} {
		if got := plain.Line(in); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestClipCutsBetweenCharacters(t *testing.T) {
	for limit, want := range []string{"…", "a…", "a…", "aö…", "aöb"} {
		if got := plain.Clip("aöb", limit); got != want {
			t.Errorf("Clip to %d = %q, want %q", limit, got, want)
		}
	}
}
