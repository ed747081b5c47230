package syntax

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v4"
)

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
