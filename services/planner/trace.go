package planner

import (
	"github.com/drover-fleet/drover/internal/telemetry"
	"github.com/drover-fleet/drover/pkg/events"
)

// trace records the spans that a committed decision has ended.
func (t *term) trace(news []events.Event) {
	if !t.Telemetry.Tracing() {
		return
	}
	for _, e := range news {
		switch e.Type {
		case events.TypeActionFinished:
			d, _ := events.As[events.ActionFinished](e)
			t.Telemetry.Record(e, telemetry.Span{
				Name: string(d.Details.Step), Start: d.StartedAt,
				App: d.App, Resource: d.Details.Resource, Instance: d.Details.Instance, Host: d.Details.Host,
				Outcome: string(d.Status), Reason: d.Error, Failed: d.Status == events.ActionFailed,
			})
		case events.TypeReleaseFinished:
			d, _ := events.As[events.ReleaseFinished](e)
			span := telemetry.Span{
				Name: "release " + d.App, App: d.App,
				Outcome: string(d.Status), Reason: d.Reason, Failed: d.Status == events.Failed || d.Status == events.Rejected,
			}
			if release := t.state.Release(d.Release); release != nil {
				span.Start, span.Version = release.StartedAt, release.Version
			}
			t.Telemetry.RecordRelease(e, span)
		}
	}
}
