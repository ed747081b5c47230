package syntax

import (
	"bytes"

	"go.yaml.in/yaml/v4"
)

// MaxDepth is how deeply a file may be nested.
const MaxDepth = 64

const tooDeep = "nested deeper than the limit of 64 levels"

// MaxMarks bounds the memory that parsing takes. A value costs 200 bytes in the tree
// and may take two in the file, but cannot be written without one of marks.
const MaxMarks = 500_000

const (
	marks    = ",:-?[{"
	tooDense = "more entries than the limit of 500,000, counted by the characters " + marks
)

func countMarks(text []byte) (count int) {
	for _, mark := range []byte(marks) {
		count += bytes.Count(text, []byte{mark})
	}
	return count
}

// Measure returns the size of a tree once its aliases are written out. If that is
// more than room, the error says so, starting with the words of tooLarge.
func Measure(tree *yaml.Node, room int, tooLarge string) (int, *Error) {
	e, err := ruler{room, tooLarge + " once its aliases are written out", map[*yaml.Node]extent{}}.measure(tree)
	return e.size, err
}

// An extent is how large a syntax tree is once its aliases are written out.
type extent struct{ size, depth int }

// A ruler measures a syntax tree without writing its aliases out, so that a
// small file which stands for a vast one costs no more than its own size.
type ruler struct {
	room     int
	tooLarge string
	anchors  map[*yaml.Node]extent
}

func (r ruler) measure(y *yaml.Node) (extent, *Error) {
	if y.Kind == yaml.AliasNode {
		// An anchor comes before its aliases, so it is unmeasured only from inside.
		e, measured := r.anchors[y.Alias]
		if !measured {
			return e, &Error{y.Line, "an anchor holds an alias to itself"}
		}
		return e, nil
	}

	// Punctuation is counted low, so that JSON within the limit stays within it.
	e := extent{size: len(y.Value) + 2}
	if y.Kind != yaml.ScalarNode {
		e.depth = 1
	}
	for _, child := range y.Content {
		inner, err := r.measure(child)
		if err != nil {
			return e, err
		}
		e = extent{e.size + inner.size, max(e.depth, inner.depth+1)}
		switch {
		case e.depth > MaxDepth:
			return e, &Error{child.Line, tooDeep}
		case e.size > r.room:
			return e, &Error{child.Line, r.tooLarge}
		}
	}
	if y.Anchor != "" {
		r.anchors[y] = e
	}
	return e, nil
}
