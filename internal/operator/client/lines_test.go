package client

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestLinesAreJoinedAcrossReads(t *testing.T) {
	// A line is written as its instance, a colon and its text. A dash marks it unfinished.
	parse := func(text string) (lines []LogLine) {
		for word := range strings.FieldsSeq(text) {
			word, unfinished := strings.CutSuffix(word, "-")
			instance, line, _ := strings.Cut(word, ":")
			lines = append(lines, LogLine{Instance: instance, Line: line, Unfinished: unfinished})
		}
		return lines
	}
	var joiner LineJoiner
	for _, step := range []struct {
		read     string
		patience time.Duration
		want     string
	}{
		{"a:one a:t- b:x a:w-", time.Hour, "a:one b:x"},
		{"", time.Hour, ""},
		{"a:o a: a:three-", time.Hour, "a:two a:"},
		{"", 0, "a:three-"},
		{"a: a: a:four", time.Hour, "a: a:four"},
	} {
		if got := joiner.Join(parse(step.read), step.patience); !slices.Equal(got, parse(step.want)) {
			t.Errorf("after %q: got %+v, want %q", step.read, got, step.want)
		}
	}
}
