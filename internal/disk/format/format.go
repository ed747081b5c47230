// Package format keeps Drover from misreading what a later version has stored.
//
// Whatever is stored names the version of its format. That rises only when an
// older Drover would misread it; a field that can be ignored is simply added.
package format

import (
	"encoding/json"
	"errors"
	"fmt"
)

// ErrNewer is the cause of every refusal.
var ErrNewer = errors.New("written by a newer Drover")

// Check refuses a version above the one that this build knows.
func Check(found, known int) error {
	if found > known {
		return fmt.Errorf("%w: its format is %d and this one reads up to %d, so run the newer version", ErrNewer, found, known)
	}
	return nil
}

// Decode reads a JSON object that has its version in field. That is read alone
// first, since the rest of a newer object may not parse.
func Decode[T any](data []byte, field string, known int, into *T) error {
	var fields map[string]json.RawMessage
	var found int
	err := json.Unmarshal(data, &fields)
	if version, ok := fields[field]; ok {
		err = json.Unmarshal(version, &found)
	}
	if err == nil {
		err = Check(found, known)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
