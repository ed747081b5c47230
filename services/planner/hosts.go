package planner

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/link"
	"github.com/drover-fleet/drover/internal/names"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/events"
)

// heartbeatsMissed is how many heartbeats fit in [Config.SilentAfter].
const heartbeatsMissed = 5

// A hostExchange is a provisioner's half of an exchange.
type hostExchange = bus.Incoming[link.Request[wire.HostInfo, wire.Observation], link.Reply[wire.Assignment]]

// A hostPeer is the planner's end of the link to one host. None of it is stored.
type hostPeer struct {
	link         link.Link[wire.HostInfo, wire.Observation, wire.Assignment]
	assignments  *link.Feed[wire.Assignment]
	observations link.Mirror[wire.Observation]
	heard        time.Time
}

// host returns the peer for a host, whose silence counts from when it is made.
func (t *term) host(name string) *hostPeer {
	if t.hosts[name] == nil {
		peer := &hostPeer{link: wire.HostLink(name), assignments: link.NewFeed[wire.Assignment](), heard: time.Now()}
		if host := t.state.Hosts[name]; host != nil {
			for _, id := range host.Strays {
				peer.observations.Assume(id)
			}
		}
		t.hosts[name] = peer
	}
	return t.hosts[name]
}

// exchange takes in a host's report, and answers with its assignments once the
// report is stored. A heartbeat with no news is not an input.
func (t *term) exchange(b *batch, in hostExchange) {
	name := wire.HostOf(in.Subject)
	if err := names.Check("host", name); err != nil {
		in.Refuse(err)
		return
	}
	peer, host := t.host(name), t.state.Hosts[name]
	peer.heard = time.Now()
	news := peer.observations.Apply(in.Request.Page)
	if host == nil || host.State != events.Online || len(news.Put)+len(news.Delete) > 0 || !reflect.DeepEqual(host.Info, in.Request.Hello) {
		b.add(planning.HostReport{Host: name, Info: in.Request.Hello, Observed: news.Put, Forgotten: news.Delete}, nil)
	}
	b.answers = append(b.answers, func(planning.Decision) {
		in.Reply(link.Reply[wire.Assignment]{
			Page: peer.assignments.Since(in.Request.Seen), Seen: peer.observations.Cursor(),
			Term: t.state.Meta.Term, Heartbeat: t.SilentAfter / heartbeatsMissed,
		})
	})
}

// assign passes committed changes on to the hosts that they concern.
func (t *term) assign(changes []fleet.Change) {
	stirred := map[*hostPeer]bool{}
	for _, change := range changes {
		i, ok := change.Record.(*fleet.Instance)
		if !ok {
			continue
		}
		peer := t.host(i.Host)
		if change.Deleted && peer.assignments.Delete(i.ID) || !change.Deleted && peer.assignments.Put(i.ID, t.state.Assignment(i)) {
			stirred[peer] = true
		}
	}
	for peer := range stirred {
		peer.link.Wake(t.Conn.NATS)
	}
}

// findSilent reports the hosts that have not been heard for too long. Time in
// which the planner itself was frozen or busy is not held against them.
func (t *term) findSilent(b *batch) {
	now := time.Now()
	absence := max(0, now.Sub(t.upkeepAt)-2*upkeepEvery)
	t.upkeepAt = now
	for _, name := range slices.Sorted(maps.Keys(t.state.Hosts)) {
		peer := t.host(name)
		peer.heard = peer.heard.Add(min(absence, now.Sub(peer.heard)))
		if !t.state.Silent(name) && now.Sub(peer.heard) > t.SilentAfter {
			b.add(planning.HostSilent{Host: name}, nil)
		}
	}
}
