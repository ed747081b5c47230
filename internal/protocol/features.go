package protocol

import (
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/known"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A Feature is something in a spec that the hosts of an earlier release would
// misread. Nothing is placed on a host that lacks one which it uses.
type Feature string

// features says of each that this build has whether a spec uses it.
var features = map[Feature]func(manifest.Resource) bool{
	"ephemeral":            func(r manifest.Resource) bool { return r.Ephemeral },
	"volumes of a process": func(r manifest.Resource) bool { return r.Driver == manifest.DriverProcess && len(r.Volumes) > 0 },
	"drain.like": func(r manifest.Resource) bool {
		program := known.Named(r.Drain.Like)
		return program != nil && program.Work != nil && r.Drain.Busy == nil
	},
	// An earlier host writes the stop signal into a container's shell line, and needs one.
	"image-stop-signal": func(r manifest.Resource) bool {
		return r.Driver == manifest.DriverDocker && r.Stop.Signal == "" && r.Docker.HasInit() && r.Command.Shell+r.Entrypoint.Shell != ""
	},
}

// Features returns all that this build has, in order.
func Features() []Feature { return slices.Sorted(maps.Keys(features)) }

// Lacks returns a feature that a spec uses and the host does not have, or "".
func (h HostInfo) Lacks(spec manifest.Resource) (first Feature) {
	for feature, usedBy := range features {
		if !slices.Contains(h.Features, feature) && usedBy(spec) && (first == "" || feature < first) {
			first = feature
		}
	}
	return first
}
