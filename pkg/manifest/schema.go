package manifest

import _ "embed"

//go:generate go test -run TestSchemaIsCurrent -update

//go:embed schema.json
var schema string

// Schema returns a JSON Schema of a manifest file, for editors. It describes
// keys and the forms of values; only [Parse] applies every rule.
func Schema() []byte { return []byte(schema) }
