package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/pkg/events"
)

// A story tells what happens, with short names for ids: api.1 is the first
// instance of api, and r1 the first release.
type story struct {
	lines []string
	// ids holds the id for each short name.
	ids    map[string]string
	counts map[string]int
	// pairs lists each id and then its short name.
	pairs []string
	// waits holds the last that was told of what each release waits for.
	waits map[string]string
}

func newStory() *story {
	return &story{ids: map[string]string{}, counts: map[string]int{}, waits: map[string]string{}}
}

func (s *story) say(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

func (s *story) name(id, prefix string) {
	if !slices.Contains(s.pairs, id) {
		s.counts[prefix]++
		name := fmt.Sprint(prefix, s.counts[prefix])
		s.ids[name], s.pairs = id, append(s.pairs, id, name)
	}
}

func (s *story) id(name string) string { return cmp.Or(s.ids[name], name) }

func (s *story) shorten(text string) string { return strings.NewReplacer(s.pairs...).Replace(text) }

func (s *story) add(decision planning.Decision) {
	for _, change := range decision.Changes {
		if i, ok := change.Record.(*fleet.Instance); ok {
			s.name(i.ID, i.Resource+".")
		}
	}
	for _, refusal := range decision.Refusals {
		if refusal != nil {
			s.say("refused: %v", refusal)
		}
	}
	for _, e := range decision.Events {
		s.tell(e)
	}
}

func (s *story) tell(e events.Event) {
	switch e.Type {
	case events.TypeActionFinished:
		action := payload[events.ActionFinished](e)
		switch action.Status {
		case events.ActionFailed:
			s.say("%s FAILED %s: %s", e.Release, action.Description, action.Error)
		case events.ActionSkipped:
			s.say("%s skipped %s", e.Release, action.Description)
		default:
			s.say("%s %s", e.Release, action.Description)
		}
	case events.TypeCordonPlanned:
		plan := payload[events.CordonPlanned](e)
		s.tellCordons("cordon", plan.Cordon)
		s.tellCordons("uncordon", slices.DeleteFunc(plan.Uncordon, func(c events.Cordon) bool { return c.Reason == "it has stopped" }))
		s.tellCordons("expired", plan.Expired)
		s.tellCordons("unknown", plan.Unknown)
	case events.TypeDrainOverdue:
		s.say("overdue: %s", payload[events.DrainOverdue](e).Message)
	case events.TypeMessageRefused:
		s.say("set aside: %s", payload[events.MessageRefused](e).Reason)
	case events.TypeReleaseFinished:
		s.tellVerdict(payload[events.ReleaseFinished](e))
	}
}

func (s *story) tellCordons(heading string, cordons []events.Cordon) {
	for _, c := range cordons {
		s.say("%s %s: %s", heading, cmp.Or(c.Instance, c.Host+" of "+c.Owner), c.Reason)
	}
}

func (s *story) tellVerdict(end events.ReleaseFinished) {
	verdict := strings.ToUpper(string(end.Status))
	if end.RolledBack {
		verdict += ", rolled back"
	}
	if end.Status == events.Partial && !slices.ContainsFunc(end.LeftOut, func(o events.Omission) bool { return !o.Chosen }) {
		verdict += " by choice"
	}
	s.say("%s %s", end.Release, strings.TrimSuffix(verdict+": "+end.Reason, ": "))
}

// tellWaits says what each running release waits for, if that has changed.
func (s *story) tellWaits(state *fleet.State) {
	for app := range fleet.Sorted(state.Apps) {
		if release := app.Releases[cmp.Or(app.Queued, app.Running)]; release != nil {
			if waits := strings.Join(release.WaitingFor, " | "); s.waits[release.ID] != waits {
				s.waits[release.ID] = waits
				s.say("%s waits for %s", release.ID, waits)
			}
		}
	}
}

func payload[T events.Payload](e events.Event) (data T) {
	if err := json.Unmarshal(e.Data, &data); err != nil {
		violate("an event of type %s cannot be read: %v", e.Type, err)
	}
	return data
}

// show tells how each instance stands, and what needs a person.
func (w *World) show() {
	s := w.state()
	for app := range fleet.Sorted(s.Apps) {
		for _, i := range app.Instances() {
			view := s.Describe(i)
			line := fmt.Sprintf("%s on %s (%s) %s", i.ID, i.Host, view.Version, view.State)
			if s.Open(i) && !s.Silent(i.Host) {
				line += ", open"
			}
			if view.Canary {
				line += ", canary"
			}
			if p := w.process(i.ID); p != nil && p.quieted {
				line += ", quiet"
			}
			w.story.say("%s", strings.Join(append([]string{line}, view.WaitingFor...), "; "))
		}
	}
	for _, alert := range planning.Alerts(s, w.now) {
		w.story.say("alert %s: %s", alert.Kind, alert.Message)
	}
}

// showKeys tells what Redis says of each host.
func (w *World) showKeys() {
	for h := range fleet.Sorted(w.state().Hosts) {
		keys := w.redis.keys[h.Name]
		if keys.Paused {
			w.story.say("%s is paused", h.Name)
		}
		for _, c := range keys.Cordons {
			parts := []string{fmt.Sprintf("%s is cordoned by %s since %s", h.Name, c.Owner, c.CreatedAt.Format(time.TimeOnly))}
			for _, i := range c.Instances {
				parts = append(parts, i.ID+" for "+cmp.Or(i.TargetVersion, "nothing"))
			}
			w.story.say("%s", strings.Join(parts, ", "))
		}
	}
}

func (s *story) tellPlan(p planning.Plan) {
	s.say("new %v, changed %v, removed %v, unchanged %v", p.New, p.Changed, p.Removed, p.Unchanged)
	for _, f := range p.Fields {
		s.say("field %s.%s: %s -> %s, restarts: %t", f.Resource, f.Field, f.From, f.To, f.Restarts)
	}
	for _, step := range p.Steps {
		s.say("step: %s", step.Description)
	}
	s.tellCordons("cordon", p.Cordons)
	for _, drain := range p.Drains {
		s.say("%s drains %s", drain.Resource, drain.Description)
	}
	for _, omission := range p.LeftOut {
		s.say("left out %s: %s", omission.Resource, omission.Reason)
	}
	for _, warning := range p.Warnings {
		s.say("warning: %s", warning)
	}
}
