package webhook

import (
	"errors"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// appScopes gives each event type the scope of one app's events. It is empty for
// a type that is about no app.
var appScopes = map[string]string{
	events.TypeManifestChanged: "APP",
	events.TypeReleaseChanged:  "APP",
	events.TypePlanCreated:     "APP",
	events.TypeCordonPlanned:   "APP",
	events.TypeInventoryTaken:  "APP",
	events.TypeActionFinished:  "APP",
	events.TypeReleaseFinished: "APP",
	events.TypeReportWritten:   "APP",
	events.TypeInstanceChanged: "*.APP.*",
	events.TypeHealthChanged:   "*.APP.*",
	events.TypeDrainOverdue:    "*", // Only its data names the app.
	events.TypeHostChanged:     "",
	events.TypeMessageRefused:  "",
}

// newsworthy lists the types that a chat gets by default.
var newsworthy = []string{
	events.TypeReleaseFinished, events.TypeDrainOverdue, events.TypeHealthChanged, events.TypeHostChanged, events.TypeMessageRefused,
}

func (s Spec) checkTypes() error {
	if err := protocol.TypePrefixes(s.Types).Check(); err != nil {
		return err
	}
	if len(s.Subjects()) == 0 {
		return errors.New("the events of those types are about no app, so this webhook would get nothing")
	}
	return nil
}

func (s Spec) wantsType(eventType string) bool {
	switch {
	case len(s.Types) > 0:
		return protocol.TypePrefixes(s.Types).Match(eventType)
	case s.Format == Slack:
		return slices.Contains(newsworthy, eventType)
	}
	// A manifest holds an app's whole configuration, and leaves only if asked for.
	return eventType != events.TypeManifestChanged
}

// Subjects returns the NATS subjects of the events that a webhook may want.
func (s Spec) Subjects() (subjects []string) {
	for eventType, scope := range appScopes {
		switch {
		case !s.wantsType(eventType):
		case len(s.Apps) == 0:
			subjects = append(subjects, events.Subject(eventType, ">"))
		case scope != "":
			for _, app := range s.Apps {
				subjects = append(subjects, events.Subject(eventType, strings.Replace(scope, "APP", app, 1)))
			}
		}
	}
	slices.Sort(subjects)
	return slices.Compact(subjects)
}

// Wants decides on an event that came on one of [Spec.Subjects].
func (s Spec) Wants(e events.Event) bool {
	if drain, err := events.As[events.DrainOverdue](e); err == nil && len(s.Apps) > 0 {
		return slices.Contains(s.Apps, drain.App)
	}
	if change, err := events.As[events.HealthChanged](e); err == nil && s.Format == Slack && len(s.Types) == 0 {
		// Every release starts and stops instances, which is no news.
		return change.To == events.Unhealthy || change.From == events.Unhealthy && change.To.Good()
	}
	return s.wantsType(e.Type)
}
