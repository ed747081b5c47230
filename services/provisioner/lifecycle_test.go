package provisioner

import (
	"fmt"
	"testing"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

func TestAServiceFromAssignmentToWithdrawal(t *testing.T) {
	r := newRig(t)
	spec := service("")
	spec.Command = manifest.Command{Args: []string{"./run", "${PORT}"}}
	spec.Artifact = r.upload(`echo "port $1"; exec sleep 600`)
	spec.Ports = map[string]manifest.Port{"http": {}}

	r.put(r.assignment("a", spec, protocol.WantPrepare))
	equal(t, "runs while prepared", r.await("a", "prepared").Run, 0)

	r.want("a", protocol.WantRun)
	running := r.await("a", "running")
	equal(t, "address", running.Addresses["http"], "127.0.0.1:"+r.awaitLine("a", "port "))
	target := func() protocol.Target { return locked(r, func() protocol.Target { return r.targets["a"] }) }
	bustest.Eventually(t, "the target", func() bool { return target().State == "running" })
	equal(t, "the target's addresses", target().Addresses, running.Addresses)
	equal(t, "serving", r.judge("a", protocol.Verdict{Health: events.Healthy, Run: 1, Started: true}).Serving(), true)

	r.want("a", protocol.WantStop)
	stopped := r.await("a", "stopped")
	if !gone(running.PID) || stopped.PID != 0 || stopped.Killed || stopped.Failures != 0 {
		t.Errorf("after the stop: %+v", stopped)
	}
	r.forget("a")
	bustest.Eventually(t, "the target to go", func() bool { return target().Instance == "" })
	equal(t, "the work folder is there", exists(r.path("instances", "a", "work")), false)
	equal(t, "lines kept", len(r.lines("a")), 1)

	states := []events.InstanceState{"pending", "fetching", "prepared", "running", "stopping", "stopped"}
	for i, e := range r.changes(len(states) - 1) {
		change, err := events.As[events.InstanceChanged](e)
		must(t, err)
		equal(t, "transition", []events.InstanceState{change.From, change.To}, states[i:i+2])
		equal(t, "event", []string{e.Source, e.ID, e.Release}, []string{"/drover/provisioner/h1", fmt.Sprint("a-state-", i+1), "r-1"})
	}
}

func TestWhatNeverStartedStopsAtOnce(t *testing.T) {
	r := newRig(t)
	r.put(r.assignment("prepared", service("sleep 600"), protocol.WantPrepare))
	r.await("prepared", "prepared")
	r.want("prepared", protocol.WantStop)
	r.put(r.assignment("unheard-of", service("sleep 600"), protocol.WantStop))

	for _, id := range []string{"prepared", "unheard-of"} {
		equal(t, "runs of "+id, r.await(id, "stopped").Run, 0)
		r.forget(id)
	}
	r.whileDown(func() { equal(t, "its folder is there", exists(r.path("instances", "prepared")), false) })
}

func TestWithdrawalStopsNothing(t *testing.T) {
	r := newRig(t)
	r.run("live", service("sleep 600"))
	r.run("done", job("true"))
	pid := r.await("live", "running").PID
	r.await("done", "exited")

	r.withdraw("live")
	r.whileDown(func() { r.withdraw("done") })
	r.await("done", "")
	equal(t, "pid", r.await("live", "running").PID, pid)
}

func TestAJobThatIsAssignedAgainDoesNotRunAgain(t *testing.T) {
	r := newRig(t)
	r.run("a", job("echo ran"))
	r.await("a", "exited")
	r.forget("a")
	r.want("a", protocol.WantRun)
	r.await("a", "stopped")
	equal(t, "output", r.lines("a"), []string{"ran"})
}

func TestABadVerdictBringsTheLastLines(t *testing.T) {
	r := newRig(t)
	r.run("a", service("echo first; cue more; echo second; sleep 600"))
	r.awaitLine("a", "first")
	equal(t, "when refused", r.judge("a", protocol.Verdict{Health: events.Healthy, Run: 1, Refused: "404"}).Logs, []string{"first"})
	r.cue("more")
	r.awaitLine("a", "second")
	equal(t, "when unhealthy", r.judge("a", protocol.Verdict{Health: events.Unhealthy, Run: 1}).Logs, []string{"first", "second"})
}

func TestTheHostSaysWhenItsCheckerIsSilent(t *testing.T) {
	r := newRig(t)
	silent := func() bool { return locked(r, func() bool { return r.info.NoChecker }) }
	r.stopChecker()
	bustest.Eventually(t, "the checker to be missed", silent)
	r.playChecker()
	bustest.Eventually(t, "the checker to be heard", func() bool { return !silent() })
}

func TestAssignmentsThatTheHostCannotTake(t *testing.T) {
	r := newRig(t)
	container := service("true")
	container.Driver = "docker"
	r.run("a", container)
	r.run("not a name", service("true"))
	mentions(t, r.await("a", "failed").Error, `"docker"`, "--drivers")
	mentions(t, r.await("not a name", "failed").Error, "not a valid instance name")
	r.forget("a")
}

func TestBadConfig(t *testing.T) {
	r := newRig(t)
	mentions(t, fmt.Sprint(Run(t.Context(), r.config)), r.config.Dir, "in use")
	config := r.config
	config.Drivers = []string{"podman"}
	mentions(t, fmt.Sprint(Run(t.Context(), config)), `"podman"`, "process")
}
