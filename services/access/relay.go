package access

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/wait"
	"github.com/drover-fleet/drover/pkg/events"
)

// After a group of busyGroup parcels, the next gathers for busyRest. A batch of
// hundreds costs NATS little more than one of ten.
const (
	busyGroup = 8
	busyRest  = 25 * time.Millisecond
)

// A parcel is a host's events. A refusal of it is final, so a failure that may
// pass gets no answer, and the host asks again.
type parcel = bus.Incoming[[]events.Event, struct{}]

// takeParcel passes a host's events on to be stored, if it may send them all.
func (s *service) takeParcel(ctx context.Context, msg *nats.Msg) {
	p, ok := bus.Receive[[]events.Event, struct{}](msg)
	if !ok {
		return
	}
	for n, e := range p.Request {
		var err error
		if p.Request[n], err = vouch(bus.HostOf(p.Subject), e); err != nil {
			p.Refuse(err)
			return
		}
	}
	select {
	case s.parcels <- p:
	case <-ctx.Done():
	}
}

// storeParcels stores whatever has come while it stored the last, until ctx ends.
// The busier the hosts, the more of their events share a sync of the disk.
func (s *service) storeParcels(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-s.parcels:
			group := []parcel{first}
			for size := len(first.Request); size < bus.MaxBatch*9/10 && len(s.parcels) > 0; {
				next := <-s.parcels
				group, size = append(group, next), size+len(next.Request)
			}
			if s.store(ctx, group...); len(group) >= busyGroup {
				wait.For(ctx, busyRest)
			}
		}
	}
}

func (s *service) store(ctx context.Context, group ...parcel) {
	var all []events.Event
	for _, p := range group {
		all = append(all, p.Request...)
	}
	attempt, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := s.Conn.Publish(attempt, all...)
	for _, p := range group {
		switch {
		case err == nil:
			p.Reply(struct{}{})
		case !bus.Unsendable(err):
		case len(group) == 1:
			p.Refuse(err)
		default:
			s.store(ctx, p)
		}
	}
}
