package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The CloudEvents extensions that Drover sets.
const (
	extensionRelease = "release"
	extensionTrace   = "traceparent"
)

// MarshalJSON writes e as a structured CloudEvent.
func (e Event) MarshalJSON() ([]byte, error) {
	if len(e.Data) == 0 {
		return nil, errors.New("the event has no valid JSON data")
	}
	ce := event.New()
	ce.SetID(e.ID)
	ce.SetSource(e.Source)
	ce.SetType(e.Type)
	ce.SetSubject(e.Scope)
	ce.SetTime(e.Time)
	ce.SetExtension(extensionTrace, e.traceParent())
	if e.Release != "" {
		ce.SetExtension(extensionRelease, e.Release)
	}
	ce.SetDataContentType(event.ApplicationJSON)
	ce.DataEncoded = e.Data
	if err := ce.Validate(); err != nil {
		return nil, invalid(err)
	}
	return ce.MarshalJSON()
}

// UnmarshalJSON reads a structured CloudEvent.
func (e *Event) UnmarshalJSON(data []byte) error {
	var ce event.Event
	if err := ce.UnmarshalJSON(data); err != nil {
		return invalid(err)
	}
	if err := ce.Validate(); err != nil {
		return invalid(err)
	}
	if !json.Valid(ce.Data()) {
		return errors.New("the event has no JSON data")
	}
	*e = Event{ID: ce.ID(), Source: ce.Source(), Type: ce.Type(), Scope: ce.Subject(), Time: ce.Time(), Data: ce.Data()}
	e.Release, _ = ce.Extensions()[extensionRelease].(string)
	e.TraceParent, _ = ce.Extensions()[extensionTrace].(string)
	return nil
}

// invalid puts the SDK's list of faults on one line.
func invalid(err error) error {
	return fmt.Errorf("not a valid CloudEvent: %s", strings.Join(strings.Fields(err.Error()), " "))
}

// Message returns e as a NATS message in structured mode. JetStream drops a
// repeat of it that comes within the stream's duplicate window.
func (e Event) Message() (*nats.Msg, error) {
	body, err := e.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return &nats.Msg{Subject: e.Subject(), Data: body, Header: nats.Header{
		"Content-Type":        {event.ApplicationCloudEventsJSON},
		jetstream.MsgIDHeader: {url.PathEscape(e.Source) + " " + url.PathEscape(e.ID)},
	}}, nil
}

// Decode reads the event in a NATS message. It takes binary mode when there is
// a ce-specversion header, and structured mode otherwise.
func Decode(header nats.Header, body []byte) (Event, error) {
	attributes, err := binaryAttributes(header)
	if err != nil {
		return Event{}, err
	}
	if attributes["specversion"] != nil {
		attributes["data"] = body
		if body, err = json.Marshal(attributes); err != nil {
			return Event{}, errors.New("the event's data is not JSON")
		}
	}
	var e Event
	if err := json.Unmarshal(body, &e); err != nil {
		if _, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("not a CloudEvent in JSON: %w", err)
		}
		return Event{}, err
	}
	return e, nil
}

// binaryAttributes returns the ce- headers as the members of a structured event.
func binaryAttributes(header nats.Header) (map[string]json.RawMessage, error) {
	attributes := map[string]json.RawMessage{}
	for key, values := range header {
		name, ok := strings.CutPrefix(strings.ToLower(key), "ce-")
		if !ok || len(values) == 0 {
			continue
		}
		value, err := url.PathUnescape(values[0])
		if err == nil {
			attributes[name], err = json.Marshal(value)
		}
		if err != nil {
			return nil, fmt.Errorf("header %.80q: %w", key, err)
		}
	}
	return attributes, nil
}
