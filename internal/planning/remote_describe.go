package planning

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
)

// describeRemoteSlot says whether a slot would create, update or replace a thing.
func describeRemoteSlot(s *fleet.State, r roll, place slot) PlanStep {
	name := func(i *fleet.Instance) string {
		return r.resource + " (" + cmp.Or(i.Observed.Remote.Outputs["id"], i.ID) + ")"
	}
	switch old, kept := place.replaces, holder(s, r.resource, r.spec, place.host, place.replaces); {
	case old != nil && old.Observed.Remote.Missing:
		return PlanStep{r.resource, "replace", place.host, old.ID, "create " + r.resource + " again, since it has gone"}
	case kept != nil && !s.SpecOf(kept).UpdatesTo(r.spec.Resource):
		return PlanStep{r.resource, "update", place.host, kept.ID, "look after " + name(kept) + " from " + place.host + ", as it is"}
	case kept != nil:
		return PlanStep{r.resource, "update", place.host, kept.ID, "update " + name(kept) + " in place"}
	case old != nil:
		return PlanStep{r.resource, "replace", place.host, old.ID, fmt.Sprintf("replace %s with a new one, %s", name(old), orderOf(s, r, place))}
	}
	return PlanStep{r.resource, "add", place.host, "", fmt.Sprintf("create %s with the %s driver of %s", r.resource, r.spec.Driver, place.host)}
}

// remoteAlert says what a remote instance needs a person for, short of being blocked.
func remoteAlert(i *fleet.Instance, spec *fleet.Spec) (kind, message string) {
	switch remote := i.Observed.Remote; {
	case remote.Undeleted != "":
		return "undeleted", fmt.Sprintf("%s cannot be deleted, and is tried again: %s; if it is gone, say so with `drover resolve %s --as absent`",
			i.String(), remote.Undeleted, i.ID)
	case len(remote.Drift) > 0 && !i.Retired() && remote.Health != events.Unhealthy:
		message = i.String() + " differs from its config: " + strings.Join(remote.Drift, "; ")
		if spec.UpdatesTo(spec.Resource) {
			message += fmt.Sprintf("; `drover restart %s/%s` sends the config again", i.App, i.Resource)
		}
		return "drift", message
	}
	return "", ""
}

// describeRemote adds to an action what it did to a remote thing.
func describeRemote(action *events.Action, i *fleet.Instance, spec *fleet.Spec) {
	action.Details.Outputs = i.Observed.Remote.Outputs
	if spec.Script != nil && (action.Details.Step == events.StepStart || action.Error != "") {
		action.Details.Bundle = spec.Artifact.SHA256
	}
	switch id := i.Observed.Remote.Outputs["id"]; {
	case action.Details.Step == events.StepStop && i.Claim.Passed:
		action.Description += ": handed over"
	case id == "":
	case action.Details.Step == events.StepStop:
		action.Description += ": " + id + " is gone"
	case action.Details.Step != events.StepStart:
	case i.Claim.Inherited:
		action.Description += ": " + id + ", in place"
	default:
		action.Description += ": " + id
	}
}
