package protocol

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/pkg/events"
)

// TypePrefixes pick event types by how they begin, with or without "drover.".
type TypePrefixes []string

// Match reports whether one of the prefixes picks the type.
func (p TypePrefixes) Match(eventType string) bool {
	return slices.ContainsFunc(p, func(prefix string) bool {
		return strings.HasPrefix(eventType, prefix) || strings.HasPrefix(eventType, "drover."+prefix)
	})
}

// Check refuses a prefix that picks no type, whose subscriber would wait for ever.
func (p TypePrefixes) Check() error {
	for _, prefix := range p {
		if prefix == "" || !slices.ContainsFunc(events.Types(), TypePrefixes{prefix}.Match) {
			return fmt.Errorf("no event type begins with %.80q: try one such as health or release.finished", prefix)
		}
	}
	return nil
}
