package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
	"github.com/drover-fleet/drover/test/stage"
)

// hooked gives web hooks that it notes in the journal, and a busy probe.
const hooked = `resources:
  web:
    drain:
      quiet: {http: {path: /quiet}}
      resume: {http: {path: /resume}}
      busy: {metric: {names: ["jobs:running", "jobs:waiting"]}, interval: 100ms}
`

func wantNoText(t *testing.T, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Errorf("%q is in:\n%s", part, text)
	}
}

func wantStep(t *testing.T, r report.Report, step events.Step, parts ...string) {
	t.Helper()
	at := slices.IndexFunc(r.Actions, func(a events.Action) bool { return a.Details.Step == step })
	if at < 0 {
		t.Fatalf("no action is a %s: %+v", step, r.Actions)
	}
	wantText(t, r.Actions[at].Description, parts...)
}

// overdue begins a stop-first release that an endless call holds past its deadline.
func overdue(t *testing.T, onDeadline string) (f *rig.Fleet, call rig.Call, release string) {
	t.Helper()
	f = rig.Up(t, 1)
	shop := f.App(rig.Web, rig.Routed, stopFirst, "resources: {web: {drain: {deadline: 2s, on_deadline: "+onDeadline+"}}}")
	shop.Apply(passed, "v1")
	call = f.Call(f.Gateway(), "v1")
	alarms := rig.Subscribe[events.DrainOverdue](f, "drover.drain.overdue.local-1")
	release = shop.Begin("v2")

	alarm := alarms.Next()
	if alarm.Instance != call.Instance || alarm.DeadlineSeconds != 2 || alarm.WaitedSeconds < 2 {
		t.Errorf("the event is %+v", alarm)
	}
	wantText(t, alarm.BusyReason, "gateway local")
	wantText(t, alarm.Message, "local-1", alarm.BusyReason, "`drover force "+call.Instance+"`")
	return f, call, release
}

func wantCut(t *testing.T, call rig.Call) {
	t.Helper()
	if _, err := call.Ask(); err == nil {
		t.Errorf("%s still answers", call.Instance)
	}
}

func TestAnOverdueDrainIsHeldUntilForced(t *testing.T) {
	t.Parallel()
	f, call, release := overdue(t, "hold")
	wantText(t, f.Run(passed, "status").Stdout(), "Alerts", "`drover force "+call.Instance+"`")
	_, err := call.Ask()
	rig.Check(t, err)
	wantList(t, "journal", f.Journal(), "start web v1 local-1")

	f.Run(passed, "force", call.Instance)
	wantStep(t, f.Report(passed, "wait", release), events.StepForce, "an operator ordered it")
	wantCut(t, call)
	wantList(t, "alerts", f.Status().Alerts)
}

func TestAnOverdueDrainIsSkipped(t *testing.T) {
	t.Parallel()
	f, call, release := overdue(t, "skip")
	wantVerdict(t, f.Report(partial, "wait", release), events.Partial, "on_deadline is skip")
	f.AwaitRoute(f.Gateway(), "v1")
	call.Finish()
	f.AwaitServing("web v1 local-1")
	wantList(t, "journal", f.Journal(), "start web v1 local-1")
}

func TestAnOverdueDrainIsForced(t *testing.T) {
	t.Parallel()
	f, call, release := overdue(t, "force")
	wantStep(t, f.Report(passed, "wait", release), events.StepForce, "on_deadline is force")
	wantCut(t, call)
	f.AwaitRoute(f.Gateway(), "v2")
}

func TestABusyProbeIsIdleOnlyWhenItSaysSo(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	shop := f.App(rig.Web, hooked, "resources: {web: {drain: {deadline: 1s}}}")
	shop.Apply(passed, "v1")

	mend := f.Cue(stage.Garble, "v1")
	shop.Apply(passed, "v2")
	f.AwaitStatus("the unreadable probe to outlast the deadline", func(s client.Status) bool {
		return len(s.Alerts) == 1 && strings.Contains(s.Alerts[0].Message, "jobs:waiting")
	})
	idle := f.Cue(stage.Busy, "v1")
	mend()
	f.AwaitBlocked("its busy probe counts 2")
	wantList(t, "while busy", f.Journal("v1"), "start web v1 local-1", "quiet web v1 local-1")

	idle()
	f.AwaitNote("stop web v1 local-1")
	f.AwaitServing("web v2 local-1")
	wantList(t, "alerts", f.Status().Alerts)
}
