package planning

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/pkg/events"
)

// These bound what a release keeps of the event that asked for it.
const (
	maxSource = 1024
	maxScope  = 2000
)

// CheckRequest says why a manifest-changed event is set aside, if it is. Senders
// ask too, so as to refuse it before it is stored.
func CheckRequest(e events.Event, data events.ManifestChanged) error {
	if len(e.Source) > maxSource {
		return errors.New("the event's source is longer than 1,024 bytes")
	}
	if len(data.Only) > maxScope || len(data.Hosts) > maxScope {
		return fmt.Errorf("only and hosts can hold %d names each", maxScope)
	}
	for _, name := range slices.Concat(data.Only, data.Hosts) {
		if err := names.Check("resource or host", name); err != nil {
			return err
		}
	}
	return nil
}

var manifestRef = regexp.MustCompile(`^sha256:([0-9a-f]{64})$`)

// ManifestDigest returns the digest under which an event's manifest is stored, or
// "" if the event holds the manifest itself.
func ManifestDigest(data events.ManifestChanged) (string, error) {
	switch match := manifestRef.FindStringSubmatch(data.ManifestRef); {
	case (len(data.Manifest) == 0) == (data.ManifestRef == ""):
		return "", errors.New("the event's data must hold either manifest or manifest_ref")
	case len(data.Manifest) > 0:
		return "", nil
	case match == nil:
		return "", fmt.Errorf("manifest_ref is %.80q, and must be sha256: and 64 hexadecimal digits", data.ManifestRef)
	default:
		return match[1], nil
	}
}

var traceParent = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// TraceParent returns text if it is a trace context. W3C has any other ignored.
func TraceParent(text string) string { return traceParent.FindString(text) }
