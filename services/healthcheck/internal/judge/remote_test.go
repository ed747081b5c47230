package judge

import (
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

func TestARemoteThingHasItsDriversHealth(t *testing.T) {
	w := newWorld(t)
	w.target.Spec.Driver = manifest.DriverScript
	say := func(health events.Health) *world {
		w.target.Remote = protocol.Remote{Health: health, Reason: "it is " + string(health)}
		return w.show()
	}
	say(events.Unhealthy).pass(time.Minute - 1).expect("starting")
	w.pass(1).expect("unhealthy")
	w.expectVerdict(protocol.Verdict{Health: events.Unhealthy, Reason: "not healthy within 1m0s: it is unhealthy"})
	say(events.Healthy).expect("healthy")
	say(events.Starting).restart().pass(time.Hour).expect("")
	say(events.Unhealthy).expect("unhealthy")
	say(events.Healthy).expect("healthy")
}
