package planner

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/names"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/version"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/events"
)

// listen subscribes to the requests that the active planner answers.
func (t *term) listen(ctx context.Context) ([]*nats.Subscription, error) {
	nc := t.Conn.NATS
	hosts, hostsErr := bus.Handle(nc, wire.HostLink("*").Subject, func(in hostExchange) {
		t.arrive(ctx, func(b *batch) { t.exchange(b, in) })
	})
	commands, commandsErr := bus.Handle(nc, wire.SubjectCommand, func(in bus.Incoming[wire.Command, struct{}]) {
		t.arrive(ctx, func(b *batch) { command(b, in) })
	})
	pings, pingsErr := bus.Handle(nc, wire.SubjectPlannerPing, func(in bus.Incoming[struct{}, wire.Pong]) {
		in.Reply(wire.Pong{Version: version.String()})
	})
	return []*nats.Subscription{hosts, commands, pings}, errors.Join(hostsErr, commandsErr, pingsErr, nc.Flush())
}

func command(b *batch, in bus.Incoming[wire.Command, struct{}]) {
	input, err := inputFor(in.Request)
	if err != nil {
		in.Refuse(err)
		return
	}
	b.add(input, func(refusal error) {
		if refusal != nil {
			in.Refuse(refusal)
		} else {
			in.Reply(struct{}{})
		}
	})
}

func inputFor(c wire.Command) (planning.Input, error) {
	switch c.Verb {
	case wire.VerbRollback, wire.VerbRestart, wire.VerbDestroy:
		begin := planning.Begin{Release: c.Release, Kind: events.ReleaseKind(c.Verb), App: c.App, Only: c.Only}
		return begin, names.Check("release", c.Release)
	case wire.VerbCancel:
		return planning.Cancel{Release: c.Release}, nil
	case wire.VerbResolve:
		return planning.Resolve{Instance: c.Instance, Outcome: c.Outcome}, nil
	case wire.VerbClose:
		return planning.Close{Hosts: c.Hosts}, nil
	}
	return nil, fmt.Errorf("this planner (%s) has no command %.80q; upgrade it", version.String(), c.Verb)
}
