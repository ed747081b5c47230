package events

import (
	"embed"
)

//go:generate go test -run TestSchemasAreCurrent -update
//go:embed schemas/*.json
var schemas embed.FS

// Schema returns the JSON Schema of an event type's data, and whether there is
// such a type. It allows properties that it does not list, since fields get added.
func Schema(eventType string) ([]byte, bool) {
	schema, err := schemas.ReadFile("schemas/" + eventType + ".json")
	return schema, err == nil
}
