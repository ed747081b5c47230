package planner

import (
	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/link"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/pkg/events"
)

type (
	gatewayPeer     = peer[protocol.GatewayInfo, protocol.Traffic, protocol.Backend]
	gatewayExchange = bus.Incoming[link.Request[protocol.GatewayInfo, protocol.Traffic], link.Reply[protocol.Backend]]
)

// gateway returns the peer for a gateway, with every backend in its feed.
func (t *term) gateway(name string) *gatewayPeer {
	if t.gateways[name] == nil {
		t.gateways[name] = newPeer(link.Gateway(name))
		for key, backend := range t.state.Table() {
			t.gateways[name].feed.Put(key, backend)
		}
		for host := range t.state.Hosts {
			t.admit(t.gateways[name], host)
		}
	}
	return t.gateways[name]
}

// exchangeWithGateway takes in a gateway's counts, and answers with the backends
// once it is on record as having been offered them.
func (t *term) exchangeWithGateway(b *batch, in gatewayExchange) {
	name, info := bus.GatewayOf(in.Subject), in.Request.Hello
	if err := names.Check("gateway", name); err != nil {
		in.Refuse(err)
		return
	}
	if !t.witnessGateway(b, name, in) {
		return
	}
	if err := t.state.CheckGateway(name, info); err != nil {
		in.Refuse(err)
		return
	}
	peer, known := t.gateway(name), t.state.Gateways[name]
	news := peer.hear(b, in.Request)
	if known != nil && known.State == events.Online && known.Info == info && len(news.Put) == 0 {
		b.answers = append(b.answers, func(planning.Decision) { t.answerGateway(name, peer, in) })
		return
	}
	b.add(planning.GatewayReport{Gateway: name, Info: info, Traffic: news.Put}, func(refusal error) {
		if refusal != nil {
			delete(t.gateways, name) // Its mirror has taken in the wrong gateway's word.
			in.Refuse(refusal)
			return
		}
		t.answerGateway(name, peer, in)
	})
}

func (t *term) answerGateway(name string, peer *gatewayPeer, in gatewayExchange) {
	// One that was forgotten in this very step is offered nothing until it asks again.
	if t.state.Gateways[name] == nil && !in.Request.Hello.Leaving {
		in.Refuse(errForgotten)
		return
	}
	if t.state.Meta.Recovering && !in.Request.Hello.Leaving {
		in.Refuse(errRecovering)
		return
	}
	in.Reply(peer.reply(t, in.Request))
}

var errForgotten = protocol.Conflict.Errorf("this gateway has just been forgotten, and will now join again")

// route passes committed changes on to the gateways.
func (t *term) route(changes []fleet.Change) {
	for _, change := range changes {
		if g, ok := change.Record.(*fleet.Gateway); ok && change.Deleted {
			delete(t.gateways, g.Name)
		}
	}
	news := map[*gatewayPeer]bool{}
	for key, backend := range t.state.TableChanges(changes) {
		for _, peer := range t.gateways {
			if backend == nil && peer.feed.Delete(key) || backend != nil && peer.feed.Put(key, *backend) {
				news[peer] = true
			}
		}
	}
	wake(t, news)
}
