package provisioner

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

func noting(word string) *manifest.Hook {
	return &manifest.Hook{Exec: shellLine("note " + word), Timeout: ample}
}

func TestADrainedInstanceIsNotStarted(t *testing.T) {
	r := newRig(t)
	r.put(r.assignment("a", service(`echo ready; cue finish; rm "$SHARED/finish"; exit 3`), protocol.WantDrain))
	r.await("a", "prepared")
	r.ask(protocol.WantDrain, false)
	equal(t, "runs", r.awaitWork(protocol.WorkGone, "").Run, 0)

	r.ask(protocol.WantRun, false)
	r.awaitLine("a", "ready")
	r.awaitWork(protocol.WorkOpen, "")
	r.ask(protocol.WantDrain, true)
	r.awaitWork(protocol.WorkIdle, "")
	r.cue("finish")
	r.awaitWork(protocol.WorkGone, "")
	r.whileDown(func() { r.ask(protocol.WantDrain, true) })
	equal(t, "runs", r.awaitWork(protocol.WorkGone, "").Run, 1)

	r.ask(protocol.WantRun, false)
	r.until("a", "a second run", func(o protocol.Observation) bool { return o.Run == 2 && o.Work.State == protocol.WorkOpen })
}

func TestAFetchHoldsUpNoRound(t *testing.T) {
	r := newRig(t)
	r.run("a", downloaded(t, func(request *http.Request) bool {
		r.cue("fetching")
		<-request.Context().Done()
		return false
	}))
	bustest.Eventually(t, "the download", func() bool { return exists(filepath.Join(r.shared, "fetching")) })
	r.ask(protocol.WantDrain, true)
	equal(t, "state", r.awaitWork(protocol.WorkGone, "").State, "fetching")
	r.want("a", protocol.WantStop)
}

func TestQuietIsSentOnceAndUndone(t *testing.T) {
	r := newRig(t)
	spec := service("echo ready; sleep 600")
	spec.Drain = manifest.Drain{Quiet: noting("quiet"), Resume: noting("resume")}
	equal(t, "work before any round", r.launch("a", spec).Work, protocol.Work{})
	for range 2 {
		r.ask(protocol.WantDrain, true)
		r.awaitWork(protocol.WorkIdle, "")
	}
	r.whileDown(func() { r.ask(protocol.WantDrain, true) })
	r.awaitWork(protocol.WorkIdle, "")
	equal(t, "hooks", r.noted(), "quiet")

	r.whileDown(func() { r.ask(protocol.WantRun, false) })
	r.awaitWork(protocol.WorkOpen, "")
	r.ask(protocol.WantRun, true)
	r.awaitWork(protocol.WorkIdle, "")
	equal(t, "hooks", r.noted(), "quiet resume quiet")
}

func TestHooksAreTriedUntilTheySucceed(t *testing.T) {
	r := newRig(t)
	spec := r.webService()
	spec.Drain = manifest.Drain{
		Quiet:  &manifest.Hook{HTTP: request("POST", "/quiet"), Timeout: ample},
		Resume: &manifest.Hook{HTTP: request("POST", "/resume"), Timeout: ample},
		Busy:   &manifest.Busy{Exec: shellLine("note probe"), Interval: ample, Timeout: ample},
	}
	r.launch("a", spec)
	r.ask(protocol.WantDrain, true)
	r.awaitWork(protocol.WorkUnknown, "its quiet hook failed: POST /quiet: expected status 2xx, got status 404")
	equal(t, "probes before quiet", r.noted(), "")
	r.cue("quiet")
	r.awaitWork(protocol.WorkIdle, "")

	r.ask(protocol.WantRun, false)
	r.awaitWork(protocol.WorkQuiet, "its resume hook failed")
	r.cue("resume")
	r.awaitWork(protocol.WorkOpen, "")
}

func TestAHookThatWasCutShortMayHaveActed(t *testing.T) {
	r := newRig(t)
	spec := service("echo ready; sleep 600")
	spec.Drain = manifest.Drain{Quiet: noting("quiet; cue calm"), Resume: noting("resume; cue wake")}
	r.launch("a", spec)
	r.ask(protocol.WantDrain, true)
	r.awaitNotes("quiet")
	r.ask(protocol.WantRun, false)
	r.awaitWork(protocol.WorkQuiet, "resume hook has yet to succeed")
	r.whileDown(func() {})
	r.awaitNotes("quiet resume")

	r.cue("calm")
	r.whileDown(func() {})
	r.awaitNotes("quiet resume resume")
	r.ask(protocol.WantDrain, true)
	r.awaitWork(protocol.WorkUnknown, "quiet hook has yet to succeed")
	r.cue("wake")
	r.awaitWork(protocol.WorkIdle, "")
	equal(t, "hooks", r.noted(), "quiet resume resume quiet")
}

func TestWithNoResumeARunStaysQuiet(t *testing.T) {
	r := newRig(t)
	spec := service(`echo ready; cue finish; rm "$SHARED/finish"`)
	spec.Drain.Quiet = noting("quiet")
	r.launch("a", spec)
	r.ask(protocol.WantDrain, true)
	r.awaitWork(protocol.WorkIdle, "")
	r.ask(protocol.WantRun, false)
	r.awaitWork(protocol.WorkQuiet, "no resume hook")
	r.cue("finish")
	r.awaitWork(protocol.WorkOpen, "")
}

func TestARestartedRunIsQuietedOnceItHasStarted(t *testing.T) {
	r := newRig(t)
	spec := service(`echo ready; cue finish; rm "$SHARED/finish"`)
	spec.Drain.Quiet = noting("quiet")
	r.launch("a", spec)
	r.ask(protocol.WantRun, true)
	r.awaitWork(protocol.WorkIdle, "")

	r.cue("finish")
	equal(t, "run", r.awaitWork(protocol.WorkUnknown, "pass startup").Run, 2)
	equal(t, "hooks", r.noted(), "quiet")
	r.judge("a", protocol.Verdict{Health: events.Healthy, Run: 2, Started: true})
	r.awaitWork(protocol.WorkIdle, "")
	equal(t, "hooks", r.noted(), "quiet quiet")
}

func TestADrainDoesNotWaitForStartup(t *testing.T) {
	r := newRig(t)
	spec := service("sleep 600")
	spec.Drain.Quiet = noting("quiet")
	r.run("a", spec)
	r.await("a", "running")
	r.ask(protocol.WantDrain, true)
	r.awaitWork(protocol.WorkIdle, "")
	equal(t, "hooks", r.noted(), "quiet")
}

func TestTSTPSuspendsNothing(t *testing.T) {
	r := newRig(t)
	// The outer shell and the last child have no handler.
	spec := service(`(trap 'echo quieted' TSTP; echo ready; cue never) & (cue finish; echo finished) & wait`)
	spec.Drain.Quiet = &manifest.Hook{Signal: "TSTP"}
	r.launch("a", spec)
	r.ask(protocol.WantDrain, true)
	r.awaitLine("a", "quieted")
	r.cue("finish")
	r.awaitLine("a", "finished")

	r.change(func(a *protocol.Assignment) { a.Want, a.Patient = protocol.WantStop, true })
	equal(t, "work", r.await("a", "stopped").Work.State, protocol.WorkGone)
}

func TestAProgramsChildrenGetNoHookSignal(t *testing.T) {
	r := newRig(t)
	spec := service(`trap 'echo quieted' USR1; (echo ready; cue finish; echo finished) & cue never`)
	spec.Command, spec.Drain.Quiet = manifest.Command{Args: spec.Command.Argv()}, &manifest.Hook{Signal: "USR1"}
	r.launch("a", spec)
	r.ask(protocol.WantDrain, true)
	r.awaitLine("a", "quieted")
	r.cue("finish")
	r.awaitLine("a", "finished")
}

func TestWorkOutlivesAShellThatAHookKills(t *testing.T) {
	r := newRig(t)
	spec := service(`(trap '' USR1; echo ready; cue finish; echo finished) & wait`)
	spec.Drain.Quiet = &manifest.Hook{Signal: "USR1"}
	shell := r.launch("a", spec).PID
	r.ask(protocol.WantDrain, true)
	bustest.Eventually(t, "the shell to die", func() bool { return gone(shell) })
	r.awaitWork(protocol.WorkIdle, "")
	r.cue("finish")
	r.awaitWork(protocol.WorkGone, "")
	equal(t, "output", r.lines("a"), []string{"ready", "finished"})
}

func TestAPatientStopKillsNothing(t *testing.T) {
	r := newRig(t)
	spec := service(patient)
	spec.Stop.Grace = duration(0)
	pid := r.launch("a", spec).PID
	r.change(func(a *protocol.Assignment) { a.Want, a.Patient = protocol.WantStop, true })
	r.awaitLine("a", "signalled")

	r.whileDown(func() { r.ask(protocol.WantDrain, true) })
	if o := r.awaitWork(protocol.WorkIdle, ""); o.State != "stopping" || o.Killed || gone(pid) {
		t.Errorf("got %+v, and the process is gone: %t", o, gone(pid))
	}
	r.change(func(a *protocol.Assignment) { a.Patient = false })
	equal(t, "killed", r.await("a", "stopped").Killed, true)
	equal(t, "output", r.lines("a"), []string{"ready", "signalled"})
}
