package provisioner

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bustest"
	"github.com/drover-fleet/drover/internal/link"
	"github.com/drover-fleet/drover/internal/wire"
)

func TestRefusedProvisionerAnswersNothing(t *testing.T) {
	r := newRig(t)
	conn := bustest.Start(t).Connect()
	type exchange = bus.Incoming[link.Request[wire.HostInfo, wire.Observation], link.Reply[wire.Assignment]]
	claims := make(chan exchange, 100)
	_, err := bus.Handle(conn.NATS, wire.HostLink(hostName).Subject, func(in exchange) { claims <- in })
	must(t, err)
	second, ended := r.config, make(chan error, 1)
	second.Conn, second.Dir = conn, t.TempDir()
	go func() { ended <- Run(t.Context(), second) }()

	claim := <-claims
	if first := locked(r, func() string { return r.info.Identity }); first == "" || first == claim.Request.Hello.Identity {
		t.Errorf("the identities are %q and %q", first, claim.Request.Hello.Identity)
	}
	for _, subject := range []string{wire.SubjectLogs(hostName), wire.SubjectExec(hostName), wire.CheckerLink(hostName).Subject} {
		if _, err := bus.Call[struct{}](t.Context(), conn.NATS, subject, struct{}{}); !errors.Is(err, nats.ErrNoResponders) {
			t.Errorf("%s: %v", subject, err)
		}
	}
	for {
		claim.Refuse(errors.New(wire.NameTaken))
		select {
		case claim = <-claims:
		case err := <-ended:
			if err == nil || !strings.Contains(err.Error(), wire.NameTaken) {
				t.Errorf("it ended with %v", err)
			}
			return
		}
	}
}
