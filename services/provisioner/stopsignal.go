package provisioner

import (
	"cmp"

	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

// stopSignal returns the manifest's stop signal, or else a known program's, or else the
// image's, or else TERM.
func (in *instance) stopSignal() manifest.Signal {
	spec := in.Assignment.Spec
	// Where the manifest names no program, TERM is the default that was written into it.
	if program := in.search.program; program != nil && spec.Drain.Like == "" && cmp.Or(spec.Stop.Signal, "TERM") == "TERM" {
		return manifest.Signal(program.Signal)
	}
	var ofImage manifest.Signal
	if images, ok := in.driver.(driver.Resolver); ok {
		ofImage = images.StopSignal(in.id)
	}
	return cmp.Or(spec.Stop.Signal, ofImage, "TERM")
}
