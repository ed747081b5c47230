package api

import (
	"encoding/json"
	"strings"

	"github.com/drover-fleet/drover/internal/operator/rest"
	"github.com/drover-fleet/drover/pkg/events"
)

// scopes holds the end of each subject that does not end in the app.
var scopes = map[string]string{
	events.TypeInstanceChanged: "{host}.{app}.{resource}",
	events.TypeHealthChanged:   "{host}.{app}.{resource}",
	events.TypeHostChanged:     "{host}",
	events.TypeDrainOverdue:    "{host}",
	events.TypeMessageRefused:  "planner",
}

// asyncAPI describes the events, as Drover sends and receives them.
func asyncAPI() object {
	channels, operations, messages := object{}, object{}, object{}
	for _, eventType := range events.Types() {
		name := strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(eventType, "drover."), ".v1"), ".", "-")
		scope, action := "{app}", "send"
		if other, ok := scopes[eventType]; ok {
			scope = other
		}
		if eventType == events.TypeManifestChanged {
			action = "receive"
		}
		parameters := object{}
		for _, match := range wildcard.FindAllStringSubmatch(scope, -1) {
			parameters[match[1]] = object{"description": "The name of the " + match[1] + "."}
		}
		channels[name] = object{
			"address": events.Subject(eventType, scope), "parameters": parameters,
			"messages": object{name: ref("#/components/messages/" + name)},
		}
		operations[name] = object{"action": action, "channel": ref("#/channels/" + name)}
		messages[name] = object{"name": eventType, "payload": envelope(eventType, dataSchema(eventType))}
	}
	return object{
		"asyncapi": "3.0.0",
		"info": object{
			"title": "Drover", "version": "1",
			"description": "CloudEvents on the JetStream stream " + events.Stream + ". GET /v1/events carries the same as server-sent events.",
		},
		"defaultContentType": rest.CloudEvent,
		"servers":            object{"fleet": object{"host": "127.0.0.1:4222", "protocol": "nats"}},
		"channels":           channels, "operations": operations, "components": object{"messages": messages},
	}
}

// dataSchema returns an event type's schema as a part of another.
func dataSchema(eventType string) map[string]json.RawMessage {
	text, _ := events.Schema(eventType)
	var schema map[string]json.RawMessage
	_ = json.Unmarshal(text, &schema) // Its own package's tests have read it.
	delete(schema, "$schema")
	return schema
}
