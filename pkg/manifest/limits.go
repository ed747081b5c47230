package manifest

import (
	"encoding/json"

	"go.yaml.in/yaml/v4"
)

// MaxSize is the most bytes that a manifest may take: as files, with its aliases
// and variables written out, and as JSON.
const MaxSize = 4 << 20

const (
	maxDepth     = 64
	maxResources = 2000
	maxReplicas  = 10000
	// maxResourceSize leaves room for several configs in one NATS message.
	maxResourceSize = 256 << 10
	maxActions      = 100
	maxVerifySize   = 256 << 10

	tooLarge = "the manifest is over the limit of 4 MiB"
	tooDeep  = "nested deeper than the limit of 64 levels"
)

// An extent is how large a syntax tree is once its aliases are written out.
type extent struct{ size, depth int }

// A ruler measures a syntax tree without writing its aliases out, so that a
// small file which stands for a vast one costs no more than its own size.
type ruler struct {
	room    int
	anchors map[*yaml.Node]extent
}

func (r ruler) measure(y *yaml.Node) (extent, *fileError) {
	if y.Kind == yaml.AliasNode {
		// An anchor comes before its aliases, so it is unmeasured only from inside.
		e, measured := r.anchors[y.Alias]
		if !measured {
			return e, &fileError{y.Line, "an anchor holds an alias to itself"}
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
		case e.depth > maxDepth:
			return e, &fileError{child.Line, tooDeep}
		case e.size > r.room:
			return e, &fileError{child.Line, tooLarge + " once its aliases are written out"}
		}
	}
	if y.Anchor != "" {
		r.anchors[y] = e
	}
	return e, nil
}

// checkCount reports whether there are few enough resources to go on.
func (p *parser) checkCount(resources *node) bool {
	if count := len(resources.fields); count > maxResources {
		p.faultf(resources, "%d resources are over the limit of 2,000", count)
		return false
	}
	return true
}

// checkSize holds m to the limits in the form in which it travels.
func (p *parser) checkSize(root *node, m *Manifest) {
	frame := *m
	frame.Resources = nil
	total := len(encode(frame))
	for name, r := range byKey(m.Resources) {
		size := len(encode(r))
		if size > maxResourceSize {
			p.faultf(root.at("resources").at(name), "%d bytes as JSON are over the limit of 256 KiB for one resource", size)
		}
		if total += len(`"":,`) + len(name) + size; total > MaxSize {
			p.faultf(root, "%s as JSON, with its defaults filled in", tooLarge)
			return
		}
	}
}

// encode returns the JSON form of one of this package's values, which all have
// one.
func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic("manifest: " + err.Error())
	}
	return data
}
