package client

import (
	"testing"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
)

// The fleet here has no release, so reading the report again would fail.
func TestBundleOfGoesByTheReportThatItIsGiven(t *testing.T) {
	t.Parallel()
	c := Client{Conn: bustest.Start(t).Connect()}
	digest, err := artifact.PutBytes(t.Context(), c.JetStream, []byte("scripts"))
	if err != nil {
		t.Fatal(err)
	}
	r := &report.Report{Release: "r-1", Actions: []events.Action{{Details: events.Details{Bundle: digest}}}}
	if got, err := c.BundleOf(t.Context(), r, digest); err != nil || string(got) != "scripts" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := c.BundleOf(t.Context(), &report.Report{Release: "r-2"}, digest); protocol.KindOf(err) != protocol.Invalid {
		t.Errorf("an upload that the report does not refer to: %v", err)
	}
}
