package protocol

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"github.com/drover-fleet/drover/pkg/manifest"
)

// A PortCheck is a check and the name of its port, if it has one.
type PortCheck struct {
	Port  string
	Check manifest.Check
}

// Checks returns every check of a resource, in a stable order.
func Checks(spec manifest.Resource) []PortCheck {
	var all []PortCheck
	for _, name := range slices.Sorted(maps.Keys(spec.Ports)) {
		for _, check := range spec.Ports[name].Checks {
			all = append(all, PortCheck{name, check})
		}
	}
	for _, check := range spec.Checks {
		all = append(all, PortCheck{Check: check})
	}
	return all
}

// ChecksDigest identifies a resource's checks.
func ChecksDigest(spec manifest.Resource) string {
	encoded, _ := json.Marshal(Checks(spec)) //nolint:errchkjson // Checks hold only text, numbers and booleans.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}
