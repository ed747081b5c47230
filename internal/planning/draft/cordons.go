package draft

import (
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
)

// cordonsPart is how many entries of a cordon plan fit one event with room to spare.
const cordonsPart = 200

// A Heading picks one of the lists of a cordon plan.
type Heading func(*events.CordonPlanned) *[]events.Cordon

// Cordoned lists the cordons that have begun.
func Cordoned(p *events.CordonPlanned) *[]events.Cordon { return &p.Cordon }

// Uncordoned lists those that have been removed.
func Uncordoned(p *events.CordonPlanned) *[]events.Cordon { return &p.Uncordon }

// Expired lists those that have lapsed.
func Expired(p *events.CordonPlanned) *[]events.Cordon { return &p.Expired }

func unknown(p *events.CordonPlanned) *[]events.Cordon { return &p.Unknown }

// Escalated lists the drains that are overdue or forced.
func Escalated(p *events.CordonPlanned) *[]events.Cordon { return &p.Escalations }

// An entry is one line of a cordon plan that has yet to be published.
type entry struct {
	under Heading
	events.Cordon
}

// Cordon puts a retired instance under its app's cordon.
func (d *Draft) Cordon(i *fleet.Instance) {
	i.Drain.CordonedAt = d.Now
	d.Put(i)
	d.NoteInstance(i, Cordoned, d.DrainReason(i))
}

// Uncordon takes an instance out of its app's cordon, if it is in it.
func (d *Draft) Uncordon(i *fleet.Instance, reason string) {
	if i.Drain == nil || i.Drain.CordonedAt.IsZero() {
		return
	}
	d.NoteApp(i.App, Uncordoned, events.Cordon{Host: i.Host, Owner: fleet.ReleaseOwner(i.App), Instance: i.ID, Reason: reason})
	i.Drain.CordonedAt, i.Drain.Overdue = Never, false
	d.Put(i)
}

// NoteInstance adds a draining instance to its app's cordon plan.
func (d *Draft) NoteInstance(i *fleet.Instance, under Heading, reason string) {
	line := events.Cordon{Host: i.Host, Owner: fleet.ReleaseOwner(i.App), Instance: i.ID, Reason: reason, WaitingFor: d.Blockers(i)}
	if c := d.HostOf(i).Cordoned(); c != nil && !i.Retired() {
		line.Owner = c.Owner
	}
	d.NoteApp(i.App, under, line)
}

// NoteHost adds a whole-host cordon to the plan of each app that runs there.
func (d *Draft) NoteHost(host *fleet.Host, under Heading, owner, reason string) {
	noted := map[string]bool{}
	for _, i := range host.Instances {
		if !noted[i.App] {
			noted[i.App] = true
			d.NoteApp(i.App, under, events.Cordon{Host: host.Name, Owner: owner, Reason: reason})
		}
	}
}

// NoteSilent says, once, that an app's cordons on a host are left as they are.
func (d *Draft) NoteSilent(app string, host *fleet.Host) {
	line := events.Cordon{Host: host.Name, Owner: fleet.ReleaseOwner(app), Reason: host.Away()}
	if !slices.ContainsFunc(d.entries[app], func(e entry) bool { return e.Reason == line.Reason }) {
		d.NoteApp(app, unknown, line)
	}
}

// NoteApp adds a line to an app's cordon plan.
func (d *Draft) NoteApp(app string, under Heading, line events.Cordon) {
	d.entries[app] = append(d.entries[app], entry{under, line})
	d.Revisit(d.Apps[app])
}

// PublishCordons sends what has been noted of an app's cordons.
func (d *Draft) PublishCordons(app *fleet.App) {
	for part := range slices.Chunk(d.entries[app.Name], cordonsPart) {
		release := app.Running
		none := []events.Cordon{}
		plan := events.CordonPlanned{App: app.Name, Cordon: none, Uncordon: none, Expired: none, Unknown: none, Escalations: none}
		for _, e := range part {
			list := e.under(&plan)
			*list = append(*list, e.Cordon)
			if i := d.Instances[e.Instance]; i != nil && release == "" {
				release = i.RetiredBy
			}
		}
		d.Emit(app.Releases[release], plan)
	}
	delete(d.entries, app.Name)
}
