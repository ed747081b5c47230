package api

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/auth/token"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/pkg/events"
)

// People put passwords in env, commands, URLs and probes' headers, so only a token
// that may release an app sees the values in its manifest. Any token sees these
// fields, which cannot hold a password.
var publicFields = []string{
	"kind", "driver", "image", "replicas", "hosts", "depends_on", "gpus", "cpus", "memory",
	"protected", "restart", "timeout", "startup_timeout", "min_uptime", "stop", "rollout",
}

const withheld = `"(withheld)"`

// withhold returns a field's value as shown to a token that cannot release the app.
func withhold(field, value string) string {
	if section, _, _ := strings.Cut(field, "."); value == "" || slices.Contains(publicFields, section) {
		return value
	}
	return withheld
}

func withholdValues(diff events.Diff) {
	for n, change := range diff.Fields {
		diff.Fields[n].From, diff.Fields[n].To = withhold(change.Field, change.From), withhold(change.Field, change.To)
	}
}

// eventFor returns an event without what a token may not see, and whether the token
// may see it at all.
func eventFor(g token.Grant, e events.Event) (events.Event, bool) {
	if g.Kind == token.Admin || e.Type == events.TypeHostChanged {
		return e, true
	}
	app := client.AppOf(e)
	if !g.Sees(app) || g.Releases(app) {
		return e, g.Sees(app)
	}
	switch e.Type {
	case events.TypeManifestChanged:
		data, err := events.As[events.ManifestChanged](e)
		data.Manifest, data.ManifestRef = json.RawMessage(`{}`), ""
		e.Data = events.New(e.Source, e.ID, e.Time, data).Data
		return e, err == nil
	case events.TypePlanCreated:
		data, err := events.As[events.PlanCreated](e)
		withholdValues(data.Diff)
		e.Data = events.New(e.Source, e.ID, e.Time, data).Data
		return e, err == nil
	}
	// An event of no known type may be a manifest with a mistyped type.
	_, known := events.Schema(e.Type)
	return e, known
}

// statusFor takes the other apps out of the status, for a token that names its own.
func statusFor(g token.Grant, status client.Status) client.Status {
	if g.Kind != token.Apps {
		return status
	}
	status.Releases = slices.DeleteFunc(status.Releases, func(r client.Release) bool { return !g.Sees(r.App) })
	status.Instances = slices.DeleteFunc(status.Instances, func(i events.Instance) bool { return !g.Sees(i.App) })
	// An alert that names no app may still quote one, unless it is about a host.
	status.Alerts = slices.DeleteFunc(status.Alerts, func(a planning.Alert) bool { return !g.Sees(a.App) && (a.App != "" || a.Host == "") })
	for n, host := range status.Hosts {
		cordons := []client.Cordon{}
		for _, c := range host.Cordons {
			app, planned := strings.CutPrefix(c.Owner, fleet.ReleaseOwnerPrefix)
			if !planned {
				c.WaitingFor = []string{} // It waits for every app on the host.
			}
			if !planned || g.Sees(app) {
				cordons = append(cordons, c)
			}
		}
		status.Hosts[n].Cordons = cordons
	}
	return status
}
