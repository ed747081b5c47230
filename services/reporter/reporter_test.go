package reporter

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
)

func TestReportFollowsARelease(t *testing.T) {
	r := newRig(t)
	r.start()
	_, err := bus.Ping(t.Context(), r.conn.NATS, bus.SubjectReporterPing)
	r.must(err)
	r.send("r-1", begun, action(events.StepStart, "new"))
	r.await("r-1")
	r.wantAnnounced(0)

	old := events.Instance{ID: "old", RetiredBy: "r-1"}
	r.send("r-1", events.InventoryTaken{App: "shop", Moment: events.Final, Instances: []events.Instance{old}}, finished)
	written := r.announced()
	if len(written) != 1 {
		t.Fatalf("got %+v, want one report.written", written)
	}
	e := written[0]
	data, err := events.As[events.ReportWritten](e)
	if err != nil || data.Status != events.Passed || e.Source != "/drover/reporter" || e.Release != "r-1" || e.TraceParent != trace {
		t.Errorf("got %+v, %v", e, err)
	}

	r.send("r-1", action(events.StepStop, "old"), finished)
	r.await("r-1")
	r.wantAnnounced(1)
}

func TestBadEventsAreSkipped(t *testing.T) {
	r := newRig(t)
	_, err := r.conn.JetStream.Publish(t.Context(), "drover.action.finished.shop", []byte("garbage"))
	r.must(err)
	r.publish("../r-1", begun)
	r.publish("", begun)
	r.publish("r-1", events.ReleaseChanged{App: "a/b", Status: events.Running})
	r.publish("r-pruned", action(events.StepStop, "old"))
	r.send("r-1", begun)
	r.publish("r-1", events.ReleaseFinished{App: "shop", Status: events.Running})
	r.send("r-1", finished)
	r.start()
	r.await("r-1")
	r.wantAnnounced(1)
	if n := r.logs.count("skipped an event"); n != 6 {
		t.Errorf("logged %d skipped events, want 6", n)
	}
	if folders, _ := filepath.Glob(filepath.Join(r.dir, "*", "*")); len(folders) != 1 {
		t.Errorf("got folders %q, want one", folders)
	}
}

func TestDamagedReportBlocksNothing(t *testing.T) {
	r := newRig(t)
	bucket, err := r.conn.JetStream.ObjectStore(t.Context(), bus.ReportBucket)
	r.must(err)
	_, err = bucket.PutString(t.Context(), "r-1", "{")
	r.must(err)
	r.send("r-1", finished)
	r.start()
	r.await("r-1")
	r.awaitLog("damaged")
}

func TestOnlyTheNewestReportsAreKept(t *testing.T) {
	r := newRig(t)
	r.publish("r-other", events.ReleaseFinished{App: "blog", Status: events.Passed})
	r.send("r-long", begun)
	for i := range keptPerApp + 1 {
		r.send(fmt.Sprint("r-", i), finished)
	}
	gone := func(release string) func() bool {
		return func() bool {
			_, err := report.Load(t.Context(), r.conn.JetStream, release)
			return errors.Is(err, report.ErrNotFound)
		}
	}
	r.start()
	r.await("r-100")
	bustest.Eventually(t, "the oldest to go", gone("r-0"))
	r.send("r-long", finished)
	bustest.Eventually(t, "the next oldest to go", gone("r-1"))
	r.await("r-long")
	r.await("r-2")
	if folders, _ := os.ReadDir(filepath.Join(r.dir, "shop")); len(folders) != keptPerApp || gone("r-other")() {
		t.Errorf("got %d folders, want %d and the other app's report", len(folders), keptPerApp)
	}
}
