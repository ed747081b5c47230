package sim

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// operate carries out an operator's command.
func (w *World) operate(c command) bool {
	switch c.verb {
	case "apply":
		w.apply(c)
	case "plan":
		w.plan(c)
	case "rollback", "restart", "destroy":
		id := fmt.Sprintf("asked-%06d", w.story.counts["r"])
		w.story.name(id, "r")
		w.step(planning.Begin{Release: id, Kind: events.ReleaseKind(c.verb), App: c.app(), Only: c.list("only")})
	case "cancel":
		w.step(planning.Cancel{Release: w.story.id(c.arg(0))})
	case "promote":
		w.step(planning.Promote{Release: w.story.id(c.arg(0))})
	case "force":
		w.step(planning.Force{Instance: w.story.id(c.arg(0))})
	case "resolve":
		id := w.story.id(c.arg(0))
		if i := w.state().Instances[id]; i != nil && w.state().Blocked(i) {
			w.rules.disown(id)
		}
		w.step(planning.Resolve{Instance: id, Outcome: wire.Outcome(c.arg(1))})
	case "pause", "unpause":
		w.step(planning.Pause{Host: c.arg(0), On: c.verb == "pause"})
	case "cordon", "renew":
		w.step(planning.Cordon{
			Host: c.arg(0), Owner: c.arg(1), Reason: "maintenance", TTL: must(time.ParseDuration(cmp.Or(c.options["ttl"], "1h"))),
			InTurn: c.options["wait"] != "", Renewal: c.verb == "renew",
		})
	case "uncordon":
		w.step(planning.Uncordon{Host: c.arg(0), Owner: c.arg(1)})
	case "forget":
		if g := w.gateways[c.arg(0)]; g != nil {
			g.end()
		}
		w.step(planning.ForgetGateway{Gateway: c.arg(0)})
	case "vacate", "stay":
		w.step(planning.Vacate{Host: c.arg(0), On: c.verb == "vacate"})
	case "remove":
		w.step(planning.RemoveHost{Host: c.arg(0), Force: c.options["force"] != ""})
		if w.state().Hosts[c.arg(0)] == nil {
			delete(w.hosts, c.arg(0))
			delete(w.links, c.arg(0))
		}
	case "close":
		w.step(planning.Close{Hosts: c.args})
	default:
		return false
	}
	return true
}

func (w *World) parseManifest(c command) *manifest.Manifest {
	vars := maps.Clone(c.options)
	for _, option := range []string{"only", "host", "app", "sequence", "reset", "again"} {
		delete(vars, option)
	}
	vars["v"] = c.arg(0)
	head := "app: " + c.app() + "\nversion: ${var.v}"
	return must(manifest.Parse(vars, manifest.File{Name: "head", Data: []byte(head)}, manifest.File{Name: "manifest", Data: []byte(w.manifest)}))
}

// apply publishes the manifest, as a new event or as a repeat of the last.
func (w *World) apply(c command) {
	m := w.parseManifest(c)
	w.sequence++
	number := w.story.counts["r"]
	if c.options["again"] != "" {
		number--
	}
	in := planning.Submit{
		App: m.App, Manifest: m, Event: events.Event{Source: "ci", ID: strconv.Itoa(number), Sequence: w.sequence},
		Data: events.ManifestChanged{Only: c.list("only"), Hosts: c.list("host"), ResetSequence: c.options["reset"] != ""},
	}
	if sequence := c.options["sequence"]; sequence != "" {
		in.Data.Source.Sequence = new(must(strconv.ParseInt(sequence, 10, 64)))
	}
	w.story.name(events.ReleaseID(in.Event.Source, in.Event.ID), "r")
	w.step(in)
}

func (w *World) plan(c command) {
	plan, err := planning.Preview(w.state(), w.parseManifest(c), fleet.Scope{Only: c.list("only"), Hosts: c.list("host")}, w.tags)
	if w.store.audit(); err != nil {
		w.story.say("refused: %v", err)
		return
	}
	w.story.tellPlan(plan)
}
