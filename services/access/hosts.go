package access

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/pkg/events"
)

func answerReach(_ context.Context, msg *nats.Msg) {
	if in, ok := bus.Receive[struct{}, struct{}](msg); ok {
		in.Reply(struct{}{})
	}
}

// checkHostEvent returns an event as it is to be stored, if the host may send it. The
// event is rebuilt from the fields that were checked, so that a host cannot slip anything
// else past this check.
func checkHostEvent(host string, e events.Event) (events.Event, error) {
	var (
		data                   events.Payload
		service, named, app, r string
		err                    error
	)
	switch e.Type {
	case events.TypeInstanceChanged:
		var d events.InstanceChanged
		d, err = events.As[events.InstanceChanged](e)
		data, service, named, app, r = d, "provisioner", d.Host, d.App, d.Resource
	case events.TypeHealthChanged:
		var d events.HealthChanged
		d, err = events.As[events.HealthChanged](e)
		data, service, named, app, r = d, "healthcheck", d.Host, d.App, d.Resource
	default:
		return e, fmt.Errorf("a host may not send an event of type %.80q", e.Type)
	}
	if err := errors.Join(err, names.Check("app", app), names.Check("resource", r)); err != nil {
		return e, err
	}
	// Source and id identify an event, so a false source would suppress another's.
	source := strings.Join([]string{"/drover", service, host}, "/")
	if named != host || e.Source != source {
		return e, fmt.Errorf("host %s may speak only for itself, with the source %s", host, source)
	}
	rebuilt := events.New(source, e.ID, e.Time, data)
	rebuilt.Release, rebuilt.TraceParent = e.Release, e.TraceParent
	return rebuilt, nil
}

func (s *service) relayPiece(ctx context.Context, msg *nats.Msg) {
	in, ok := bus.Receive[artifact.PieceRequest, artifact.Piece](msg)
	if !ok {
		return
	}
	if piece, err := s.artifacts.Read(ctx, in.Request); err != nil {
		in.Refuse(err)
	} else {
		in.Reply(piece)
	}
}
