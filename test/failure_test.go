package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
	"github.com/drover-fleet/drover/test/stage"
)

func failedAction(t *testing.T, r report.Report) events.Action {
	t.Helper()
	at := slices.IndexFunc(r.Actions, func(a events.Action) bool { return a.Status == events.ActionFailed })
	if at < 0 {
		t.Fatalf("no action failed: %+v", r.Actions)
	}
	return r.Actions[at]
}

func TestBadCommandFailsWithItsCauseAndLogs(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	f.App(rig.Web).Apply(passed, "v1")
	before := f.AwaitServing("web v1 local-1")

	for _, bad := range []struct{ web, cause, log string }{
		{web: `command: [no-such-program]`, cause: `"no-such-program" was not found`},
		{web: `command: no-such-program --flag`, cause: "127", log: "no-such-program"},
		{web: `command: "echo out of cheese; exit 7"`, cause: "code 7", log: "out of cheese"},
		{web: `command: "echo never listening; sleep 3600", startup_timeout: 2s`, cause: "not healthy within 2s", log: "never listening"},
	} {
		r := f.App(rig.Web, "resources: {web: {"+bad.web+"}}").Apply(failed, "v2", "--wait-drained")
		wantVerdict(t, r, events.Failed, bad.cause)
		action := failedAction(t, r)
		wantText(t, action.Error, bad.cause)
		wantText(t, strings.Join(action.Details.Logs, "\n"), bad.log)
		wantText(t, f.Run(passed, "report", r.Release).Stdout(), "rolled back", bad.cause, bad.log)
	}
	wantList(t, "pids", pids(f.AwaitServing("web v1 local-1")), pids(before)...)
}

func TestFailureOnALaterHostRestoresTheEarlierOnes(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 3)
	shop := f.App(rig.Web, migration)
	shop.Apply(passed, "v1")

	lift := f.Cue(stage.Crash, "web", "v2", "local-2")
	r := shop.Apply(failed, "v2", "--wait-drained")
	wantVerdict(t, r, events.Failed, "local-2")
	if code := failedAction(t, r).Details.ExitCode; !r.RolledBack || code == nil || *code != 3 {
		t.Errorf("rolled back is %t, and the failed action is %+v", r.RolledBack, failedAction(t, r))
	}
	f.AwaitServing("web v1 local-1", "web v1 local-2", "web v1 local-3")
	wantList(t, "the first host", f.Journal("web", "v2", "local-1"), "start web v2 local-1", "stop web v2 local-1")
	wantList(t, "the third host", f.Journal("local-3"), "start web v1 local-3")
	wantList(t, "the old job", f.Journal("migrate", "v1"), "start migrate v1 local-1", "stop migrate v1 local-1")

	// The next apply tries again.
	lift()
	shop.Apply(passed, "v2")
	f.AwaitServing("web v2 local-1", "web v2 local-2", "web v2 local-3")
}

func TestFailedJobStartsNoDependent(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	f.Cue(stage.Crash, "migrate")
	r := f.App(rig.Web, migration).Apply(failed, "v1")
	wantVerdict(t, r, events.Failed, "migrate")
	wantList(t, "logs", failedAction(t, r).Details.Logs, "migrate v1 is starting", "fatal: told to crash")
	wantList(t, "journal", f.Journal(), "start migrate v1 local-1")
}

func TestKeepHaltsOnlyTheFailedResourceAndItsDependents(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	layers := []string{rig.Web, rig.Service("db"), rig.Service("mail"), "{rollout: {on_failure: keep}, resources: {web: {depends_on: [db]}}}"}
	f.App(append(layers, rig.Service("old"))...).Apply(passed, "v1")

	f.Cue(stage.Crash, "db", "v2")
	r := f.App(layers...).Apply(failed, "v2")
	wantVerdict(t, r, events.Failed, "db")
	skipped := func(a events.Action) bool { return a.Status == events.ActionSkipped && a.Details.Resource == "web" }
	if r.RolledBack || !slices.ContainsFunc(r.Actions, skipped) {
		t.Errorf("rolled back is %t, and the actions are %+v; want web skipped", r.RolledBack, r.Actions)
	}
	f.AwaitServing("db v1 local-1", "web v1 local-1", "mail v2 local-1", "old v1 local-1")
	wantList(t, "web", f.Journal("web"), "start web v1 local-1")
}
