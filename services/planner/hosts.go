package planner

import (
	"context"
	"reflect"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/link"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/planning/recovery"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/pkg/events"
)

type (
	hostPeer     = peer[protocol.HostInfo, protocol.Observation, protocol.Assignment]
	hostRequest  = link.Request[protocol.HostInfo, protocol.Observation]
	hostExchange = bus.Incoming[hostRequest, link.Reply[protocol.Assignment]]
)

// host returns the peer for a host, with the host's assignments in its feed.
func (t *term) host(name string) *hostPeer {
	if t.hosts[name] != nil {
		return t.hosts[name]
	}
	peer := newPeer(link.Host(name))
	if host := t.state.Hosts[name]; host != nil {
		for _, id := range host.Strays {
			peer.mirror.Assume(id)
		}
		for id, i := range host.Instances {
			peer.feed.Put(id, t.state.Assignment(i))
		}
	}
	t.hosts[name] = peer
	return peer
}

// exchangeWithHost takes in a host's report, and answers with its assignments
// once the report is stored. A heartbeat with no news is not an input.
func (t *term) exchangeWithHost(ctx context.Context, b *batch, in hostExchange) {
	name := bus.HostOf(in.Subject)
	if err := names.Check("host", name); err != nil {
		in.Refuse(err)
		return
	}
	if !t.witnessHost(b, name, in) {
		return
	}
	if err := t.checkClaim(b, name, in.Request); err != nil {
		in.Refuse(err)
		return
	}
	if recovery.NeedsRecount(t.state, name, time.Now()) {
		t.recount(ctx, name, in.Request.Hello)
		in.Refuse(errRecovering)
		return
	}
	peer, host := t.host(name), t.state.Hosts[name]
	news := peer.hear(b, in.Request)
	if host == nil || host.State != events.Online || len(news.Put)+len(news.Delete) > 0 || !reflect.DeepEqual(host.Info, in.Request.Hello) {
		b.add(planning.HostReport{Host: name, Info: in.Request.Hello, Observed: news.Put, Forgotten: news.Delete}, nil)
	}
	b.answers = append(b.answers, func(planning.Decision) { in.Reply(peer.reply(t, in.Request)) })
}

// updateHosts passes committed changes on to the hosts that they concern.
func (t *term) updateHosts(changes []fleet.Change) {
	changed := map[*hostPeer]bool{}
	for _, change := range changes {
		if host, ok := change.Record.(*fleet.Host); ok && change.Deleted {
			delete(t.hosts, host.Name)
		}
		i, ok := change.Record.(*fleet.Instance)
		if !ok {
			continue
		}
		// A host with no peer yet gets all its assignments when it is given one.
		peer := t.hosts[i.Host]
		if peer == nil {
			continue
		}
		if change.Deleted && peer.feed.Delete(i.ID) || !change.Deleted && peer.feed.Put(i.ID, t.state.Assignment(i)) {
			changed[peer] = true
		}
	}
	wake(t, changed)
}
