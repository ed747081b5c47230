package planner

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/link"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/internal/version"
	"github.com/drover-fleet/drover/pkg/events"
)

// listen subscribes to the requests that the active planner answers.
func (t *term) listen(ctx context.Context) ([]*nats.Subscription, error) {
	nc := t.Conn.NATS
	hosts, hostsErr := bus.Handle(nc, link.Host("*").Subject, func(in hostExchange) {
		t.arrive(ctx, func(b *batch) { t.exchangeWithHost(ctx, b, in) })
	})
	gateways, gatewaysErr := bus.Handle(nc, link.Gateway("*").Subject, func(in gatewayExchange) {
		t.arrive(ctx, func(b *batch) { t.exchangeWithGateway(b, in) })
	})
	tunnels, tunnelsErr := bus.Handle(nc, link.Tunnel("*").Subject, func(in tunnelExchange) {
		t.arrive(ctx, func(b *batch) { t.exchangeWithTunnel(b, in) })
	})
	commands, commandsErr := bus.Handle(nc, bus.SubjectCommand, func(in bus.Incoming[protocol.Command, struct{}]) {
		t.arrive(ctx, func(b *batch) { command(b, in) })
	})
	pings, pingsErr := bus.AnswerPings(nc, bus.SubjectPlannerPing, func(pong *protocol.Pong) { pong.Rivals = t.rivals.recent() })
	rehearsals, rehearsalsErr := t.listenForRehearsals(ctx)
	return []*nats.Subscription{hosts, gateways, tunnels, commands, pings, rehearsals},
		errors.Join(hostsErr, gatewaysErr, tunnelsErr, commandsErr, pingsErr, rehearsalsErr, nc.Flush())
}

func command(b *batch, in bus.Incoming[protocol.Command, struct{}]) {
	input, err := inputFor(in.Request)
	if err != nil {
		in.Refuse(err)
		return
	}
	b.confirm = true
	b.add(input, acknowledge(in))
}

// acknowledge returns the answer to a request that has no result.
func acknowledge[Request any](in bus.Incoming[Request, struct{}]) func(refusal error) {
	return func(refusal error) {
		if refusal != nil {
			in.Refuse(refusal)
		} else {
			in.Reply(struct{}{})
		}
	}
}

func inputFor(c protocol.Command) (planning.Input, error) {
	switch c.Verb {
	case protocol.VerbRollback, protocol.VerbRestart, protocol.VerbDestroy:
		begin := planning.Begin{Release: c.Release, Kind: events.ReleaseKind(c.Verb), App: c.App, Only: c.Only, TraceParent: c.TraceParent}
		return begin, names.Check("release", c.Release)
	case protocol.VerbCancel:
		return planning.Cancel{Release: c.Release}, nil
	case protocol.VerbResolve:
		return planning.Resolve{Instance: c.Instance, Outcome: c.Outcome, ID: c.ID}, nil
	case protocol.VerbPromote:
		return planning.Promote{Release: c.Release}, nil
	case protocol.VerbForce:
		return planning.Force{Instance: c.Instance}, nil
	case protocol.VerbPause, protocol.VerbUnpause:
		return planning.Pause{Host: c.Host, On: c.Verb == protocol.VerbPause}, nil
	case protocol.VerbCordon, protocol.VerbRenew:
		return planning.Cordon{Host: c.Host, Owner: c.Owner, Reason: c.Reason, TTL: c.TTL, InTurn: c.InTurn, Renewal: c.Verb == protocol.VerbRenew}, nil
	case protocol.VerbUncordon:
		return planning.Uncordon{Host: c.Host, Owner: c.Owner}, nil
	case protocol.VerbForget:
		return planning.ForgetGateway{Gateway: c.Gateway}, nil
	case protocol.VerbVacate, protocol.VerbStay:
		return planning.Vacate{Host: c.Host, On: c.Verb == protocol.VerbVacate}, nil
	case protocol.VerbRevoke:
		return planning.Revoke{Host: c.Host}, nil
	case protocol.VerbRemoveHost:
		return planning.RemoveHost{Host: c.Host, Force: c.Force}, nil
	case protocol.VerbClose:
		return planning.Close{Hosts: c.Hosts}, nil
	}
	return nil, fmt.Errorf("this planner (%s) has no command %.80q; upgrade it", version.String(), c.Verb)
}
