package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testkit/runpodtest"
	"github.com/drover-fleet/drover/pkg/events"
)

// importFlash writes drover.yaml for a Flash build that has a mothership and these workers.
func (a account) importFlash(generatedAt string, workers ...string) {
	a.t.Helper()
	a.Write("flash_manifest.json", fmt.Sprintf(`{"version": "1.0", "project_name": "talk", "generated_at": %q, "resources": {
		"front": {"resource_type": "CpuLiveLoadBalancer", "imageName": "front:1", "instanceIds": ["cpu3c-2-4"], "workersMin": 1, "is_mothership": true},
		%s}}`, generatedAt, strings.Join(workers, ",")))
	a.Write("drover.yaml", a.Run(passed, "import", "flash_manifest.json").Stdout())
}

func flashWorker(name, image, gpus string) string {
	return fmt.Sprintf(`%q: {"resource_type": "LiveServerless", "imageName": %q, "gpuIds": %q}`, name, image, gpus)
}

func TestFlashBuildsMakeOnlyTheCallsTheyNeed(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.Up(1)
	embed := flashWorker("embed", "embed:1", "ADA_24")
	a.importFlash("2026-08-01T10:00:00Z", flashWorker("hear", "hear:1", "AMPERE_48,ADA_24,-NVIDIA L40"), embed)
	first := a.Report(passed, "apply")
	a.wantWrites("POST talk-front", "POST talk-hear", "POST talk-embed")
	front, hear := a.endpoint("talk-front"), a.endpoint("talk-hear")
	wantList(t, "the mothership's id", []string{hear.Env["FLASH_MOTHERSHIP_ID"]}, front.ID)
	for _, shown := range []string{first.Markdown(), a.Run(passed, "status").Stdout()} {
		wantText(t, shown, a.fake.URL(front), a.fake.URL(hear))
	}

	a.importFlash("2026-08-02T10:00:00Z", flashWorker("hear", "hear:1", "-NVIDIA L40,ADA_24,AMPERE_48"), embed)
	wantList(t, "unchanged", a.Report(passed, "apply").Diff.Unchanged, "embed", "front", "hear")
	a.wantWrites()

	// One is changed, one added, and one removed while it has jobs.
	busy := a.endpoint("talk-embed").ID
	a.fake.Edit(busy, func(e *runpodtest.Endpoint) { e.Queued, e.Running = 2, 1 })
	say := flashWorker("say", "say:1", "ADA_24")
	a.importFlash("2026-08-03T10:00:00Z", flashWorker("hear", "hear:2", "AMPERE_48,ADA_24,-NVIDIA L40"), say)
	apply := a.Start("apply", "--wait-drained")
	a.awaitCalls(runpodtest.Create, "talk-say")
	a.AwaitBlocked("count of work is 3")
	a.wantWrites(`PATCH talk-hear {"image":"hear:2"}`, "POST talk-say")
	a.fake.Edit(busy, func(e *runpodtest.Endpoint) { e.Queued, e.Running = 0, 0 })
	apply.Exits(passed)
	a.wantWrites("DELETE talk-embed")
	if cut := a.fake.Cancelled(); cut > 0 || a.endpoint("talk-hear").ID != hear.ID {
		t.Errorf("%d jobs were cut, and hear has gone from %s to %s", cut, hear.ID, a.endpoint("talk-hear").ID)
	}

	// One is refused, which stops no other, and the next apply tries it alone.
	a.fake.Fail(runpodtest.Fault{Route: runpodtest.Create, Name: "talk-draw", Status: http.StatusBadRequest, Detail: "no such GPU pool"})
	a.importFlash("2026-08-04T10:00:00Z", flashWorker("draw", "draw:1", "RARE_80"), embed, say, flashWorker("hear", "hear:3", "AMPERE_48,ADA_24,-NVIDIA L40"))
	kept := a.Report(failed, "apply")
	wantVerdict(t, kept, events.Failed, "draw", "no such GPU pool")
	a.wantWrites("POST talk-draw", "POST talk-embed", `PATCH talk-hear {"image":"hear:3"}`)
	if kept.RolledBack || len(a.fake.Endpoints()) != 4 {
		t.Errorf("rolled back: %t, leaving %+v", kept.RolledBack, a.fake.Endpoints())
	}
	a.Report(passed, "apply")
	a.wantWrites("POST talk-draw")
}
