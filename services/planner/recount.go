package planner

import (
	"context"
	"errors"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/planning/recovery"
	"github.com/drover-fleet/drover/internal/protocol"
)

// recountTimeout bounds the wait for one page of a host's holdings.
const recountTimeout = 10 * time.Second

// errRecovering refuses a host or a gateway, which then goes on with what it was last told.
var errRecovering = protocol.Conflict.Errorf("the fleet is recovering, and the planner is finding out what its hosts run")

// recount asks a host what it holds, unless it is being asked already. If no
// answer comes, the host's next exchange starts another attempt.
func (t *term) recount(ctx context.Context, host string, info protocol.HostInfo) {
	if t.recounting[host] {
		return
	}
	t.recounting[host] = true
	t.background.Go(func() {
		holdings, err := t.holdings(ctx, host, info.Identity)
		t.arrive(ctx, func(b *batch) {
			if delete(t.recounting, host); err != nil {
				t.Log.Warn("a host has not said what it runs", "host", host, "error", err)
				return
			}
			b.add(recovery.Recount{Host: host, Info: info, Holdings: holdings}, func(error) {
				peer := t.host(host)
				peer.heard = time.Now()
				peer.link.Wake(t.Conn.NATS)
			})
		})
	})
}

func (t *term) holdings(ctx context.Context, host, identity string) (all []protocol.Holding, _ error) {
	for request := (protocol.HoldingsRequest{}); ; request.After = all[len(all)-1].Assignment.Instance {
		call, cancel := context.WithTimeout(ctx, recountTimeout)
		page, err := bus.Call[protocol.HoldingsReply](call, t.Conn.NATS, bus.SubjectHoldings(host), request)
		cancel()
		if err != nil {
			return nil, err
		}
		if page.Identity != identity {
			return nil, errors.New(protocol.NameTaken)
		}
		if all = append(all, page.Holdings...); !page.More || len(page.Holdings) == 0 {
			return all, nil
		}
	}
}
