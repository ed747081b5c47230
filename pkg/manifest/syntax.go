package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A fileError is a reason why a file cannot be read at all.
type fileError struct {
	line    int
	problem string
}

var newline = []byte("\n")

// syntaxTree parses a file. An empty one gives an empty mapping.
func syntaxTree(data []byte) (*yaml.Node, *fileError) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &fileError{problem: err.Error()}
	}
	// JSON is not quite YAML, which refuses an escaped surrogate pair and folds
	// U+0085 into a space.
	if json.Valid(text) && utf8.Valid(text) {
		r := jsonReader{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
		r.UseNumber()
		return r.value(), nil
	}
	return yamlTree(text)
}

func yamlTree(text []byte) (*yaml.Node, *fileError) {
	limit := loaderlimits.DepthFunc(func(depth int, _ *loaderlimits.DepthContext) error {
		if depth > maxDepth {
			return errors.New(tooDeep)
		}
		return nil
	})
	loader, err := yaml.NewLoader(bytes.NewReader(text), yaml.WithPlugin(loaderlimits.New(limit)))
	if err != nil {
		return nil, explain(err, text)
	}
	var root *yaml.Node
	for {
		var doc yaml.Node
		switch err := loader.Load(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Line: 1}, nil
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explain(err, text)
		case doc.Content[0].Tag == "!!null":
			// A stray "---" starts a document that says nothing.
		case root != nil:
			return nil, &fileError{doc.Line, "a second YAML document starts here; give each its own file"}
		default:
			root = doc.Content[0]
		}
	}
}

// explain puts the YAML library's error in terms of what to fix.
func explain(err error, text []byte) *fileError {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &fileError{problem: err.Error()}
	}
	line, problem := syntax.Mark.Line, syntax.Message
	if syntax.Stage == yaml.ReaderStage {
		line = 1 + bytes.Count(text[:min(syntax.Mark.Index, len(text))], newline)
		return &fileError{line, "not UTF-8 text: " + problem}
	}
	if problem == tooDeep {
		return &fileError{line, problem}
	}
	if start := syntax.ContextMark.Line; start > 0 && start != line {
		problem += fmt.Sprintf(" (%s from line %d)", syntax.ContextMsg, start)
	}
	if strings.Contains(problem, "expected ','") && bytes.Contains(lineOf(text, line), []byte("${")) {
		problem += `; inside [ ] or { }, put quotes around a value that holds ${…}`
	}
	return &fileError{line, "not valid YAML: " + problem}
}

func lineOf(text []byte, number int) []byte {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return line
		}
	}
	return nil
}

// A jsonReader builds the syntax tree of text that is known to be valid JSON.
type jsonReader struct {
	*json.Decoder
	text []byte
	// line is the number of the line that holds text[offset].
	line   int
	offset int64
}

func (r *jsonReader) value() *yaml.Node {
	token := r.next()
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case json.Delim:
		n.Kind, n.Tag = yaml.SequenceNode, "!!seq"
		if token == '{' {
			n.Kind, n.Tag = yaml.MappingNode, "!!map"
		}
		for r.More() {
			n.Content = append(n.Content, r.value())
		}
		r.next()
	case string:
		n.Tag, n.Value = "!!str", token
	case json.Number:
		n.Tag, n.Value = "!!float", token.String()
	case bool:
		n.Tag, n.Value = "!!bool", fmt.Sprint(token)
	default:
		n.Tag, n.Value = "!!null", "null"
	}
	return n
}

func (r *jsonReader) next() json.Token {
	token, _ := r.Token() // valid JSON has no bad token
	r.line += bytes.Count(r.text[r.offset:r.InputOffset()], newline)
	r.offset = r.InputOffset()
	return token
}
