package test

import (
	"encoding/json"
	"testing"

	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
	"github.com/drover-fleet/drover/test/stage"
)

// migration puts a job before web.
const migration = `
resources:
  migrate: {kind: job, command: [puppet, job, "${var.tag}"], hosts: [local-1]}
  web: {depends_on: [migrate]}
`

func TestChangeRollsOneHostAtATimeAfterItsJob(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 2)
	shop := f.App(rig.Web, migration)
	first := shop.Apply(passed, "v1")
	wantList(t, "new", first.Diff.New, "migrate", "web")

	plan := rig.JSON[events.Diff](shop.Start("plan", "v2").Exits(passed))
	wantList(t, "planned", plan.Changed, "migrate", "web")
	wantList(t, "started by the plan", f.Journal("v2"))

	lift := f.Cue(stage.Hold, "web", "v2")
	apply := shop.Start("apply", "v2", "--wait-drained", "--report-dir", "out")
	f.AwaitStart("web", "v2")
	wantText(t, f.Run(passed, "status").Stdout(), "waiting for")
	wantList(t, "while the first is not healthy", f.Journal("v2"), "start migrate v2 local-1", "stop migrate v2 local-1", "start web v2 local-1")
	wantSet(t, "the old ones", f.Journal("web", "v1"), "start web v1 local-1", "start web v1 local-2")
	lift()

	r := rig.JSON[report.Report](apply.Exits(passed))
	wantVerdict(t, r, events.Passed)
	wantList(t, "changed", r.Diff.Changed, plan.Changed...)
	if len(r.Cleanup.Stopped) < 2 || len(r.Cleanup.Draining) > 0 {
		t.Errorf("cleanup is %+v, want both old instances stopped", r.Cleanup)
	}
	f.AwaitServing("web v2 local-1", "web v2 local-2")
	wantList(t, "start-first", f.Journal("web", "local-2"), "start web v1 local-2", "start web v2 local-2", "stop web v1 local-2")
	wantText(t, f.Read("out/report.md"), r.Release, "passed")
	wantText(t, f.Run(passed, "logs", "shop/web").Stdout(), "web v2 is starting")
}

func TestSameManifestRestartsNothing(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 2)
	shop := f.App(rig.Web, migration)
	shop.Apply(passed, "v1")
	before, journal := f.AwaitServing("web v1 local-1", "web v1 local-2"), f.Journal()

	again := shop.Apply(passed, "v1")
	wantList(t, "unchanged", again.Diff.Unchanged, "migrate", "web")
	// Nor does a setting that needs no restart.
	retimed := f.App(rig.Web, migration, "resources: {web: {startup_timeout: 1h}}").Apply(passed, "v1")
	wantList(t, "changed", retimed.Diff.Changed, "web")

	wantList(t, "pids", pids(f.AwaitServing("web v1 local-1", "web v1 local-2")), pids(before)...)
	wantList(t, "journal", f.Journal(), journal...)
}

// The other tests read JSON into the product's own types, which would follow a renaming.
func TestJSONHasThePromisedKeys(t *testing.T) {
	t.Parallel()
	type object = map[string]json.RawMessage
	wantKeys := func(got object, keys ...string) {
		t.Helper()
		for _, key := range keys {
			if value := string(got[key]); value == "" || value == "null" {
				t.Errorf("%s is %q in %s", key, value, got)
			}
		}
	}
	f := rig.Up(t, 1)
	shop := f.App(rig.Web)
	wantKeys(rig.JSON[object](shop.Start("plan", "v1").Exits(passed)), "app", "new", "changed", "removed", "unchanged", "steps")

	apply := shop.Start("apply", "v1").Exits(passed)
	wantKeys(rig.JSON[object](apply), "schema_version", "release", "app", "version", "source", "status", "reason", "rolled_back",
		"waiting_for", "started_at", "ended_at", "diff", "actions", "baseline", "final_inventory", "cleanup")
	wantKeys(rig.JSON[struct{ Actions []object }](apply).Actions[0],
		"name", "description", "status", "started_at", "ended_at", "duration_seconds", "details", "error")

	status := f.Run(passed, "status", "--json")
	wantKeys(rig.JSON[object](status), "services", "hosts", "instances", "alerts")
	lists := rig.JSON[struct{ Hosts, Instances []object }](status)
	wantKeys(lists.Hosts[0], "name", "state", "labels", "paused", "cordons")
	wantKeys(lists.Instances[0], "id", "app", "resource", "host", "state", "health", "version", "config_hash", "pid", "address")

	wantKeys(rig.JSON[object](f.Run(passed, "events", "--json", "--type", "drover.release.finished")),
		"specversion", "id", "source", "type", "traceparent", "release", "data")
}
