package provisioner

import (
	"cmp"

	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

// stopSignal returns the manifest's stop signal, or else the image's, or else TERM.
func (in *instance) stopSignal() manifest.Signal {
	var ofImage manifest.Signal
	if images, ok := in.driver.(driver.Resolver); ok {
		ofImage = images.StopSignal(in.id)
	}
	return cmp.Or(in.Assignment.Spec.Stop.Signal, ofImage, "TERM")
}
