package planner

import (
	"fmt"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/link"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/planning/recovery"
	"github.com/drover-fleet/drover/internal/protocol"
)

type (
	tunnelPeer     = peer[protocol.TunnelInfo, struct{}, protocol.TunnelPlan]
	tunnelExchange = bus.Incoming[link.Request[protocol.TunnelInfo, struct{}], link.Reply[protocol.TunnelPlan]]
)

// tunnel returns the peer for a host's tunnel service, brings its plan up to date,
// and reports whether that changed it. The peer of a host that is not tunnelled is
// empty, and is not kept.
func (t *term) tunnel(host string) (_ *tunnelPeer, changed bool) {
	peer, known := t.tunnels[host]
	if t.state.TunnelKey(host) == "" {
		delete(t.tunnels, host)
		return newPeer(link.Tunnel(host)), known
	}
	if !known {
		peer = newPeer(link.Tunnel(host))
		t.tunnels[host] = peer
	}
	return peer, peer.feed.Put(host, t.state.TunnelPlan(t.state.Hosts[host]))
}

// exchangeWithTunnel answers a host's tunnel service, which has nothing to store.
func (t *term) exchangeWithTunnel(b *batch, in tunnelExchange) {
	b.answers = append(b.answers, func(planning.Decision) {
		host := bus.HostOf(in.Subject)
		if t.state.Meta.Recovering || recovery.NeedsRecount(t.state, host, time.Now()) {
			in.Refuse(errRecovering)
			return
		}
		if h := t.state.Hosts[host]; h != nil && h.Info.TunnelKey != in.Request.Hello.Key {
			in.Refuse(fmt.Errorf("the provisioner of host %s must run with --tunnel, and in the same data folder as this tunnel", host))
			return
		}
		peer, _ := t.tunnel(host)
		peer.hear(b, in.Request)
		in.Reply(peer.reply(t, in.Request))
	})
}

// admit tells a gateway whether a host may open a tunnel, and reports whether
// that is news. It need not have an instance yet.
func (t *term) admit(gateway *gatewayPeer, host string) bool {
	if key := t.state.TunnelKey(host); key != "" {
		return gateway.feed.Put(protocol.TunnelEntry(host), protocol.Backend{Host: host, TunnelKey: key})
	}
	return gateway.feed.Delete(protocol.TunnelEntry(host))
}

// updateTunnels passes committed changes on to both ends of the tunnels that they concern.
func (t *term) updateTunnels(changes []fleet.Change) {
	hosts, gateways := map[string]bool{}, map[*gatewayPeer]bool{}
	for _, change := range changes {
		switch record := change.Record.(type) {
		case *fleet.Instance:
			hosts[record.Host] = true
		case *fleet.Gateway:
			for host := range t.state.Hosts {
				hosts[host] = true
			}
		case *fleet.Host:
			hosts[record.Name] = true
			for _, peer := range t.gateways {
				gateways[peer] = t.admit(peer, record.Name) || gateways[peer]
			}
		}
	}
	wake(t, gateways)
	for host := range hosts {
		if peer, changed := t.tunnel(host); changed {
			peer.link.Wake(t.Conn.NATS)
		}
	}
}
