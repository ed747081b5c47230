package provisioner

import (
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// patient is a script that notes each TERM and goes on until its cue.
const patient = `trap 'echo signalled' TERM; echo ready; cue finish 2>/dev/null; echo finished`

func TestAShellsWholeGroupIsSignalledAndAwaited(t *testing.T) {
	r := newRig(t)
	r.run("a", service("("+patient+") & wait"))
	r.awaitLine("a", "ready")
	r.want("a", protocol.WantStop)
	r.awaitLine("a", "signalled")
	r.await("a", "stopping")

	r.cue("finish")
	equal(t, "killed", r.await("a", "stopped").Killed, false)
	equal(t, "output", r.lines("a"), []string{"ready", "signalled", "finished"})
}

func TestAProgramsChildrenAreSignalledOnceItHasGone(t *testing.T) {
	r := newRig(t)
	spec := service(`trap 'echo leader signalled' USR1
		(trap 'echo child signalled; exit' USR1; echo ready; cue never 2>/dev/null) &
		cue finish; echo leader finished`)
	spec.Command, spec.Stop.Signal = manifest.Command{Args: spec.Command.Argv()}, "USR1"
	r.run("a", spec)
	r.awaitLine("a", "ready")
	r.want("a", protocol.WantStop)
	r.awaitLine("a", "leader signalled")

	r.cue("finish")
	r.await("a", "stopped")
	equal(t, "output", r.lines("a"), []string{"ready", "leader signalled", "leader finished", "child signalled"})
}

func TestAWorkerThatItsWrapperKeepsTheSignalFromRaisesAnAlert(t *testing.T) {
	r := newRig(t)
	spec := service(`trap : TERM; (echo ready; cue finish); echo finished`)
	spec.Command, spec.Stop.Grace = manifest.Command{Args: spec.Command.Argv()}, duration(time.Hour)
	r.run("a", spec)
	r.awaitLine("a", "ready")
	r.want("a", protocol.WantStop)
	var alerts []protocol.Alert
	bustest.Eventually(t, "an alert", func() bool {
		alerts = locked(r, func() []protocol.Alert { return r.observed["a"].Alerts })
		return len(alerts) > 0
	})
	mentions(t, alerts[0].Kind+": "+alerts[0].Message, "unreached: ", `"sh" (pid `, "drover force a")

	r.cue("finish")
	equal(t, "alerts", len(r.await("a", "stopped").Alerts), 0)
}

func TestWhatOutlastsItsGraceIsKilled(t *testing.T) {
	r := newRig(t)
	spec := service(`trap '' TERM; sleep 600 & echo "child $!"; wait`)
	spec.Stop.Grace = duration(100 * time.Millisecond)
	r.run("a", spec)
	child := r.awaitPID("a", "child ")
	r.want("a", protocol.WantStop)
	if o := r.await("a", "stopped"); !o.Killed || o.Failures != 0 || !gone(child) {
		t.Errorf("got %+v, and the child is gone: %t", o, gone(child))
	}
}

func TestAStopIsSentOnceAndNeverTakenBack(t *testing.T) {
	r := newRig(t)
	r.run("a", service(patient))
	r.awaitLine("a", "ready")
	r.want("a", protocol.WantStop)
	r.awaitLine("a", "signalled")

	r.whileDown(func() { r.want("a", protocol.WantRun) })
	equal(t, "state", r.judge("a", protocol.Verdict{Health: events.Healthy, Run: 1}).State, "stopping")
	r.cue("finish")
	equal(t, "runs", r.await("a", "stopped").Run, 1)
	equal(t, "output", r.lines("a"), []string{"ready", "signalled", "finished"})
}

func TestLeftoversOfAnUnaskedExitAreKilled(t *testing.T) {
	r := newRig(t)
	r.run("a", job(`trap '' TERM; sleep 600 & echo "child $!"`))
	r.await("a", "exited")
	equal(t, "the child is gone", gone(r.awaitPID("a", "child ")), true)
}
