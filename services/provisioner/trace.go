package provisioner

import (
	"github.com/drover-fleet/drover/internal/telemetry"
	"github.com/drover-fleet/drover/pkg/events"
)

// trace records the span that a change of state has ended, if it is part of a release.
// What happens to a service after startup is not part of one, though its events still
// carry the release's id.
func (in *instance) trace(e events.Event, from events.InstanceState, reason string) {
	a, to := in.Assignment, in.Observed.State
	span := telemetry.Span{
		App: a.App, Resource: a.Resource, Instance: in.id, Host: in.host.Host, Outcome: string(to), Reason: reason,
		Failed: to == events.InstanceFailed || to == events.InstanceBlocked || to == events.InstanceRestarting,
	}
	switch {
	case from == events.InstanceStopping:
		span.Name, span.Start = "instance.stop", in.StoppingAt
	case in.Observed.Run > 1:
		return
	case from == events.InstanceFetching:
		span.Name, span.Start = "instance.prepare", in.CreatedAt
	case from == events.InstancePrepared && to != events.InstanceStopped:
		span.Name, span.Start = "instance.launch", in.StartedAt
	case from == events.InstanceRunning && to != events.InstanceStopping && !in.passedStartup():
		span.Name, span.Start = "instance.run", in.StartedAt
	default:
		return
	}
	in.host.Telemetry.Record(e, span)
}
