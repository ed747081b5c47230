package provisioner

import (
	"testing"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// stoppedBy returns an image that has this STOPSIGNAL.
func (r dockerRig) stoppedBy(signal string) string {
	registry := r.engine.Registry("")
	registry.StopSignal = signal
	tag, _ := registry.Push("1", nil)
	return tag
}

func TestAContainerGetsItsImagesStopSignal(t *testing.T) {
	r := newDockerRig(t)
	image := r.stoppedBy("SIGHUP")
	for id, tt := range map[string]struct {
		set    manifest.Signal
		number string
	}{"open-1": {"", "1"}, "set-1": {"TERM", "15"}} {
		a := r.container(id, image, "say=up", "await="+tt.number)
		a.Spec.Stop.Signal = tt.set
		r.put(a)
		r.awaitLine(id, "up")
		r.whileDown(func() {})
		r.want(id, protocol.WantStop)
		equal(t, "the signal that "+id+" got", r.awaitLine(id, "signal "), tt.number)
		r.await(id, events.InstanceStopped)
	}
}

func TestAnImagesStopSignalThatInitDropsIsRefused(t *testing.T) {
	r := newDockerRig(t)
	a := r.container("web-1", r.stoppedBy("22"), "hang")
	a.Spec.Stop.Signal = ""
	r.put(a)
	mentions(t, r.awaitFailure("web-1").Error, "STOPSIGNAL TTOU", "docker.init: false")
}
