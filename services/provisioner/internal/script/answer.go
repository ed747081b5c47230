package script

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/pkg/events"
)

// maxAnswer keeps outputs, which travel in every report and inventory, small.
const maxAnswer = 4 << 10

const absent = "absent"

var healths = map[string]events.Health{"starting": events.Starting, "running": events.Healthy, "unhealthy": events.Unhealthy}

// An answer is the JSON object that ends a script's standard output.
type answer struct {
	ID, State, Reason string
	// Mark is the one that the object really bears, if the script has read it.
	Mark    *string
	Outputs map[string]string
	Busy    int
	Drift   []string
}

// A scalar is text, or a number or boolean as it is spelled. Clouds give ids as either.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if bytes.ContainsAny(data[:1], `"n{[`) {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

// splitAnswer cuts output before the last line that begins with a brace, so that
// what a cloud's CLI prints on the way does no harm.
func splitAnswer(output []byte) (otherOutput, answer []byte) {
	at := bytes.LastIndex(output, []byte("\n{")) + 1
	if !bytes.HasPrefix(output[at:], []byte("{")) {
		return output, nil
	}
	return output[:at], output[at:]
}

// parseAnswer returns errors that follow the name of the script.
func parseAnswer(text []byte) (answer, error) {
	switch {
	case len(text) == 0:
		return answer{}, errors.New("printed no line that begins a JSON object")
	case len(text) > maxAnswer:
		return answer{}, fmt.Errorf("gave an answer that is over the limit of %d KiB", maxAnswer>>10)
	}
	var written struct {
		ID      scalar            `json:"id"`
		State   string            `json:"state"`
		Reason  string            `json:"reason"`
		Mark    *string           `json:"mark"`
		Outputs map[string]scalar `json:"outputs"`
		Busy    int               `json:"busy"`
		Drift   []string          `json:"drift"`
	}
	if err := json.Unmarshal(text, &written); err != nil {
		return answer{}, fmt.Errorf("gave an answer that cannot be read: %w", err)
	}
	a := answer{string(written.ID), written.State, written.Reason, written.Mark, map[string]string{}, written.Busy, written.Drift}
	if a.State != "" && a.State != absent && healths[a.State] == "" {
		return answer{}, fmt.Errorf("answered with the state %q; use starting, running, unhealthy or absent", a.State)
	}
	if a.Busy < 0 || strings.ContainsAny(a.ID, "\x00\n") {
		return answer{}, errors.New("answered with a negative busy, or an id that is not one line")
	}
	for key, value := range written.Outputs {
		if names.Check("output", key) != nil || strings.ContainsRune(string(value), 0) {
			return answer{}, fmt.Errorf("answered with the output %q, whose name or value no variable can hold", key)
		}
		a.Outputs[key] = string(value)
	}
	return a, nil
}
