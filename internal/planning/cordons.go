package planning

import (
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
)

// cordonsPart is how many entries of a cordon plan fit one event with room to spare.
const cordonsPart = 200

// A heading picks one of the lists of a cordon plan.
type heading func(*events.CordonPlanned) *[]events.Cordon

func cordons(p *events.CordonPlanned) *[]events.Cordon     { return &p.Cordon }
func uncordons(p *events.CordonPlanned) *[]events.Cordon   { return &p.Uncordon }
func expired(p *events.CordonPlanned) *[]events.Cordon     { return &p.Expired }
func unknown(p *events.CordonPlanned) *[]events.Cordon     { return &p.Unknown }
func escalations(p *events.CordonPlanned) *[]events.Cordon { return &p.Escalations }

// An entry is one line of a cordon plan that has yet to be published.
type entry struct {
	under heading
	events.Cordon
}

// cordon puts a retired instance under its app's cordon.
func (d *decider) cordon(i *fleet.Instance) {
	i.Drain.CordonedAt = d.now
	d.Put(i)
	d.note(i, cordons, d.DrainReason(i))
}

// uncordon takes an instance out of its app's cordon, if it is in it.
func (d *decider) uncordon(i *fleet.Instance, reason string) {
	if i.Drain == nil || i.Drain.CordonedAt.IsZero() {
		return
	}
	d.noteApp(i.App, uncordons, events.Cordon{Host: i.Host, Owner: fleet.ReleaseOwner(i.App), Instance: i.ID, Reason: reason})
	i.Drain.CordonedAt, i.Drain.Overdue = never, false
	d.Put(i)
}

// note adds a draining instance to its app's cordon plan.
func (d *decider) note(i *fleet.Instance, under heading, reason string) {
	line := events.Cordon{Host: i.Host, Owner: fleet.ReleaseOwner(i.App), Instance: i.ID, Reason: reason, WaitingFor: d.Blockers(i)}
	if c := d.HostOf(i).Cordoned(); c != nil && !i.Retired() {
		line.Owner = c.Owner
	}
	d.noteApp(i.App, under, line)
}

// noteHost adds a whole-host cordon to the plan of each app that runs there.
func (d *decider) noteHost(host *fleet.Host, under heading, owner, reason string) {
	noted := map[string]bool{}
	for _, i := range host.Instances {
		if !noted[i.App] {
			noted[i.App] = true
			d.noteApp(i.App, under, events.Cordon{Host: host.Name, Owner: owner, Reason: reason})
		}
	}
}

// noteSilent says, once, that an app's cordons on a host are left as they are.
func (d *decider) noteSilent(app string, host *fleet.Host) {
	line := events.Cordon{Host: host.Name, Owner: fleet.ReleaseOwner(app), Reason: host.Away()}
	if !slices.ContainsFunc(d.entries[app], func(e entry) bool { return e.Reason == line.Reason }) {
		d.noteApp(app, unknown, line)
	}
}

func (d *decider) noteApp(app string, under heading, line events.Cordon) {
	d.entries[app] = append(d.entries[app], entry{under, line})
	d.stir(d.Apps[app])
}

// publishCordons sends what has been noted of an app's cordons.
func (d *decider) publishCordons(app *fleet.App) {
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
		d.emit(app.Releases[release], plan)
	}
	delete(d.entries, app.Name)
}

// Lapsed says that Redis was found without a cordon that is still wanted.
type Lapsed struct {
	Host, Owner string
}

func (in Lapsed) apply(d *decider) error {
	const reason = "Redis no longer had it, and it has been written again"
	name, ours := strings.CutPrefix(in.Owner, fleet.ReleaseOwnerPrefix)
	switch host := d.Hosts[in.Host]; {
	case host == nil:
	case !ours:
		d.noteHost(host, expired, in.Owner, reason)
	case d.Apps[name] != nil:
		d.noteApp(name, expired, events.Cordon{Host: in.Host, Owner: in.Owner, Reason: reason})
	}
	return nil
}

// RedisReport says how Redis stands.
type RedisReport struct {
	Down    string
	Strange []string
}

// maxStrange bounds the keys that are named as not being a planner's.
const maxStrange = 20

func (in RedisReport) apply(d *decider) error {
	d.Meta.Redis.Down, d.Meta.Redis.Strange = in.Down, in.Strange[:min(len(in.Strange), maxStrange)]
	d.Put(d.Meta)
	return nil
}
