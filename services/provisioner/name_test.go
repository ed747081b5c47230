package provisioner

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/link"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
)

func TestRefusedProvisionerAnswersNothing(t *testing.T) {
	r := newRig(t)
	conn := bustest.Start(t).Connect()
	type exchange = bus.Incoming[link.Request[protocol.HostInfo, protocol.Observation], link.Reply[protocol.Assignment]]
	claims := make(chan exchange, 100)
	_, err := bus.Handle(conn.NATS, link.Host(hostName).Subject, func(in exchange) { claims <- in })
	must(t, err)
	second, ended := r.config, make(chan error, 1)
	second.Conn, second.Dir = conn, t.TempDir()
	go func() { ended <- Run(t.Context(), second) }()

	claim := <-claims
	if first := locked(r, func() string { return r.info.Identity }); first == "" || first == claim.Request.Hello.Identity {
		t.Errorf("the identities are %q and %q", first, claim.Request.Hello.Identity)
	}
	for _, subject := range []string{bus.SubjectLogs(hostName), bus.SubjectExec(hostName), link.Checker(hostName).Subject} {
		if _, err := bus.Call[struct{}](t.Context(), conn.NATS, subject, struct{}{}); !errors.Is(err, nats.ErrNoResponders) {
			t.Errorf("%s: %v", subject, err)
		}
	}
	for {
		claim.Refuse(protocol.NameInUse.Errorf("%s", protocol.NameTaken))
		select {
		case claim = <-claims:
		case err := <-ended:
			if err == nil || !strings.Contains(err.Error(), protocol.NameTaken) {
				t.Errorf("it ended with %v", err)
			}
			return
		}
	}
}
