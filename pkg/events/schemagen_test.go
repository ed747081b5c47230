package events_test

import (
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"

	"github.com/drover-fleet/drover/pkg/events"
)

var update = flag.Bool("update", false, "write the schemas again")

func TestSchemasAreCurrent(t *testing.T) {
	enums, types := constants(t)
	for _, d := range events.Definitions() {
		data := d.Data
		want := generate(t, data, enums)
		if *update {
			must(t, os.WriteFile(filepath.Join("schemas", data.EventType()+".json"), want, 0o644))
		} else if got, _ := events.Schema(data.EventType()); string(got) != string(want) {
			t.Errorf("the schema of %s is stale: run go generate ./pkg/events", data.EventType())
		}
	}
	if got := events.Types(); !slices.Equal(got, types) {
		t.Errorf("the source declares %q, but the table has %q", types, got)
	}
	if files, err := os.ReadDir("schemas"); err != nil || len(files) != len(types) {
		t.Errorf("there are %d schemas for %d types: %v", len(files), len(types), err)
	}
}

// constants reads the package's source for the values of each string type, and
// for the event types.
func constants(t *testing.T) (enums map[string][]any, types []string) {
	enums = map[string][]any{}
	files, err := filepath.Glob("*.go")
	must(t, err)
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		must(t, err)
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 {
				continue
			}
			literal, ok := spec.Values[0].(*ast.BasicLit)
			if !ok || literal.Kind != token.STRING {
				continue
			}
			value, err := strconv.Unquote(literal.Value)
			must(t, err)
			if typ, ok := spec.Type.(*ast.Ident); ok {
				enums[typ.Name] = append(enums[typ.Name], value)
			} else if strings.HasPrefix(spec.Names[0].Name, "Type") {
				types = append(types, value)
			}
		}
	}
	slices.Sort(types)
	return enums, types
}

func generate(t *testing.T, data events.Payload, enums map[string][]any) []byte {
	reflector := jsonschema.Reflector{
		Anonymous: true, DoNotReference: true, AllowAdditionalProperties: true,
		Mapper: func(typ reflect.Type) *jsonschema.Schema {
			if typ == reflect.TypeFor[json.RawMessage]() {
				return &jsonschema.Schema{Type: "object"}
			}
			if values := enums[typ.Name()]; values != nil {
				return &jsonschema.Schema{Type: "string", Enum: values}
			}
			return nil
		},
	}
	schema := reflector.Reflect(data)
	schema.Title = data.EventType()
	admitZeroValues(schema)
	if data.EventType() == events.TypeManifestChanged {
		schema.OneOf = []*jsonschema.Schema{{Required: []string{"manifest"}}, {Required: []string{"manifest_ref"}}}
	}
	encoded, err := json.MarshalIndent(schema, "", "  ")
	must(t, err)
	return append(encoded, '\n')
}

// admitZeroValues allows what Go writes for "none": null for a list, and "" for
// the health of an instance that has none and the state that a new one comes from.
func admitZeroValues(schema *jsonschema.Schema) {
	if schema.Items != nil {
		admitZeroValues(schema.Items)
	}
	if schema.Properties == nil {
		return
	}
	for name, property := range schema.Properties.FromOldest() {
		admitZeroValues(property)
		switch {
		case property.Type == "array" && slices.Contains(schema.Required, name):
			property.Type, property.Extras = "", map[string]any{"type": []string{"array", "null"}}
		case name == "health", name == "from" && slices.Contains(property.Enum, any(string(events.InstancePending))):
			property.Enum = append(slices.Clip(property.Enum), "")
		}
	}
}
