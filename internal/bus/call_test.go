package bus_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
)

func TestARefusalKeepsItsKindAcrossNATS(t *testing.T) {
	t.Parallel()
	nc := bustest.Start(t).Connect().NATS
	_, err := bus.Handle(nc, "typed", func(in bus.Incoming[protocol.RefusalKind, struct{}]) {
		in.Refuse(fmt.Errorf("n%w", in.Request.Errorf("o")))
	})
	_, plainErr := bus.Handle(nc, "plain", func(in bus.Incoming[string, struct{}]) { in.Refuse(errors.New("no")) })
	_, oldErr := nc.Subscribe("old", func(msg *nats.Msg) {
		_ = msg.RespondMsg(&nats.Msg{Header: nats.Header{"Drover-Error": {"true"}}, Data: []byte("no")})
	})
	if err := errors.Join(err, plainErr, oldErr); err != nil {
		t.Fatal(err)
	}
	for subject, kind := range map[string]protocol.RefusalKind{"typed": protocol.NotFound, "plain": protocol.Conflict, "old": protocol.Conflict} {
		if _, err := bus.Call[struct{}](t.Context(), nc, subject, kind); protocol.KindOf(err) != kind || err.Error() != "no" {
			t.Errorf("%s: got %#v, want a refusal of kind %s", subject, err, kind)
		}
	}
	// A caller from before the kinds looks only for the header, and reads the body as text.
	msg, err := nc.RequestWithContext(t.Context(), "typed", []byte(`"invalid"`))
	if err != nil || msg.Header.Get("Drover-Error") == "" || string(msg.Data) != "no" {
		t.Errorf("got %+v, %v", msg, err)
	}
}
