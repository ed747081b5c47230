package api

import (
	"encoding/json"
	"strings"

	"github.com/drover-fleet/drover/internal/operator/rest"
	"github.com/drover-fleet/drover/pkg/events"
)

// asyncAPI describes the events, as Drover sends and receives them.
func asyncAPI() object {
	channels, operations, messages := object{}, object{}, object{}
	for _, d := range events.Definitions() {
		eventType, action := d.Type(), "send"
		if d.Inbound {
			action = "receive"
		}
		name := strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(eventType, "drover."), ".v1"), ".", "-")
		parameters := object{}
		for _, match := range wildcard.FindAllStringSubmatch(d.Scope, -1) {
			parameters[match[1]] = object{"description": "The name of the " + match[1] + "."}
		}
		channels[name] = object{
			"address": events.Subject(eventType, d.Scope), "parameters": parameters,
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
