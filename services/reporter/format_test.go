package reporter

import (
	"errors"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/disk/format"
	"github.com/drover-fleet/drover/internal/storage/objects"
	"github.com/drover-fleet/drover/internal/storage/report"
)

func TestANewerReportIsLeftAsItIs(t *testing.T) {
	r := newRig(t)
	bucket, err := objects.Open(t.Context(), r.conn.JetStream, bus.ReportBucket)
	r.must(err)
	var newer objects.Object
	newer.Name = "r-1"
	_, err = bucket.Put(t.Context(), newer, strings.NewReader(`{"schema_version": 2, "actions": {}}`))
	r.must(err)
	r.start()
	r.send("r-1", begun)
	r.send("r-2", begun)
	r.await("r-2")
	if _, err := report.Load(t.Context(), r.conn.JetStream, "r-1"); !errors.Is(err, format.ErrNewer) {
		t.Errorf("loading it gave %v", err)
	}
}
