package events

import (
	"embed"
	"strings"
)

//go:generate go test -run TestSchemasAreCurrent -update
//go:embed schemas/*.json
var schemas embed.FS

// Types returns every event type, in name order.
func Types() []string {
	files, _ := schemas.ReadDir("schemas") // The compiler has seen that it exists.
	types := make([]string, len(files))
	for i, file := range files {
		types[i] = strings.TrimSuffix(file.Name(), ".json")
	}
	return types
}

// Schema returns the JSON Schema of an event type's data, and whether there is
// such a type. It allows properties that it does not list, since fields get added.
func Schema(eventType string) ([]byte, bool) {
	schema, err := schemas.ReadFile("schemas/" + eventType + ".json")
	return schema, err == nil
}
