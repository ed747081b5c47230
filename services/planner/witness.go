package planner

import (
	"context"
	"fmt"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// A store can be sound in itself and still not be the present, as when an older copy of
// NATS's folder is put back. Only hosts and gateways can tell. Each has seen serials:
// in the stamp of every answer, and in its instances' ids. One that this state never
// gave out comes from commits that it has lost.

const (
	// rollCallTime is how long a new term waits for peers that do not call. One that is
	// connected tries at least once a second.
	rollCallTime = 2 * time.Second
	// furthestAhead is how far a restore sets serials ahead of the clock.
	furthestAhead = 24 * time.Hour
)

// A sighting is a serial that a peer has seen. As an error, it ends the term whose
// state lacks that serial.
type sighting struct {
	// peer is as in "host a".
	peer   string
	serial int64
}

func (s sighting) Error() string {
	return fmt.Sprintf("the stored state was older than what %s had seen", s.peer)
}

// lostFrom returns the range of lost serials that holds the sighted one, if there is any.
func (s sighting) lostFrom(meta *fleet.Meta, now time.Time) (fleet.Gap, bool) {
	for _, gap := range meta.Gaps {
		if gap.After < s.serial && s.serial < gap.Before {
			return gap, true
		}
	}
	// The lost commits held a restore. Once this state is ahead of the clock too, its gaps
	// cover that, and so a peer that makes serials up cannot start one recovery after another.
	ahead := fleet.Gap{After: meta.Serial, Before: now.Add(furthestAhead).UnixMilli()}
	return ahead, meta.Serial <= now.UnixMilli() && ahead.After < s.serial && s.serial < ahead.Before
}

// witness notes that a peer has called, and reports whether the state has all the serials
// that it has seen. If not, the batch ends the term and every peer in it is refused.
func (t *term) witness(b *batch, peer string, refuse func(error), serials ...int64) bool {
	b.refusers = append(b.refusers, refuse)
	delete(t.awaited, peer)
	for _, serial := range serials {
		seen := sighting{peer, serial}
		if _, lost := seen.lostFrom(t.state.Meta, time.Now()); lost {
			b.fault = seen
		}
	}
	return b.fault == nil
}

func (t *term) witnessHost(b *batch, name string, in hostExchange) bool {
	var serials []int64
	// A newcomer's stamp may be another fleet's, which is no reason to stop one that has apps.
	if t.state.Hosts[name] != nil || len(t.state.Apps) == 0 {
		serials = append(serials, in.Request.Seen.Stamp())
	}
	for id := range in.Request.Page.Put {
		if t.state.Instances[id] == nil {
			serials = append(serials, protocol.SerialOf(id))
		}
	}
	return t.witness(b, "host "+name, in.Refuse, serials...)
}

func (t *term) witnessGateway(b *batch, name string, in gatewayExchange) bool {
	serial := in.Request.Seen.Stamp()
	// A table from a planner that gave no stamps is still older than a fleet that has just begun.
	if in.Request.Seen.Generation > 0 && t.state.Gateways[name] == nil && len(t.state.Apps) == 0 {
		serial = max(serial, 1)
	}
	return t.witness(b, "gateway "+name, in.Refuse, serial)
}

// rollCall gathers a term's first batch, until every host and gateway that is on record as
// online has called. One that has seen nothing new thus gets no answer from a state that
// another can show to be old.
func (t *term) rollCall(ctx context.Context) *batch {
	for name, host := range t.state.Hosts {
		if t.host(name).link.Wake(t.Conn.NATS); host.State == events.Online {
			t.awaited["host "+name] = true
		}
	}
	for name, gateway := range t.state.Gateways {
		if t.gateway(name).link.Wake(t.Conn.NATS); gateway.State == events.Online {
			t.awaited["gateway "+name] = true
		}
	}
	ctx, cancel := context.WithTimeout(ctx, rollCallTime)
	defer cancel()
	b := new(batch)
	for len(t.awaited) > 0 && b.fault == nil && ctx.Err() == nil {
		select {
		case arrive := <-t.arrivals:
			t.watchdog.watch(func() { arrive(b) })
		case <-ctx.Done():
		}
	}
	return b
}
