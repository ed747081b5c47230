package judge

import (
	"fmt"
	"time"

	"github.com/drover-fleet/drover/pkg/events"
)

// takeRemoteHealth takes a remote object's health from what its driver reports. As with
// checks, startup has until its deadline to pass. Starting again later, as an endpoint
// does whenever it wakes, changes nothing.
func (in *Instance) takeRemoteHealth(now time.Time) {
	switch remote := in.target.Remote; {
	case remote.Health == events.Healthy:
		in.verdict.Started = true
		in.move(events.Healthy, remote.Reason, "")
	case in.verdict.Started && remote.Health == events.Unhealthy:
		in.move(events.Unhealthy, remote.Reason, "")
	case in.verdict.Started || in.overdue || in.verdict.Health == events.Unhealthy:
	case !now.Before(in.startupEnd()):
		in.overdue = true
		in.move(events.Unhealthy, fmt.Sprintf("not healthy within %s: %s", in.target.Spec.StartupTimeout, remote.Reason), "")
	}
}
