package drivertest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

// worker has a pool that names any signal it gets. It names its own too, and after TERM
// it finishes its job only at a HUP.
const worker = "$ACTOR fork=overhear,say=up,cat await=15 await=1 say=finished"

func line(text string) manifest.Command { return manifest.Command{Shell: text} }

// script returns a command that runs text from a file.
func script(text string) manifest.Command {
	return manifest.Command{Args: []string{"/bin/sh", "-c", `echo "$0" >wrapper; exec /bin/sh wrapper`, text}}
}

// startWorker starts a command that leads to the worker, and waits for the run as a
// provisioner does, until leave is called.
func (s *Stage) startWorker(command manifest.Command) (run driver.Run, leave func()) {
	s.Instance.Spec.Command, s.Instance.Env["ACTOR"] = command, s.Actor
	run = s.Start(1)
	s.AwaitLine("up")
	return run, s.watch(run)
}

func (s *Stage) watch(run driver.Run) (leave func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var waiting sync.WaitGroup
	waiting.Go(func() { _, _ = run.Wait(ctx) })
	leave = func() {
		cancel()
		waiting.Wait()
	}
	s.t.Cleanup(leave)
	return leave
}

// worker finds the actor that comes first, and so is no member of a pool.
func (s *Stage) worker(run driver.Run) driver.Process {
	s.t.Helper()
	all, err := run.Processes(s.t.Context())
	s.Must(err)
	i := slices.IndexFunc(all, func(p driver.Process) bool { return len(p.Args) > 0 && p.Args[0] == s.Actor })
	if i < 0 {
		s.t.Fatalf("the worker is not among %v", all)
	}
	return all[i]
}

func (s *Stage) awaitUnreached(run driver.Run) {
	s.t.Helper()
	worker := s.worker(run)
	bustest.Eventually(s.t, "the worker to be reported", func() bool {
		return slices.ContainsFunc(run.Unreached(), func(p driver.Process) bool { return p.PID == worker.PID })
	})
}

// finishWorker lets the worker end its job, and checks that it had one TERM and its pool none.
func (s *Stage) finishWorker(run driver.Run, leave func()) {
	s.t.Helper()
	s.AwaitLine("signal 15")
	s.Must(run.Signal(s.t.Context(), "HUP", s.worker(run)))
	leave()
	s.Wait(run)
	s.WantLines("up", "signal 15", "signal 1", "finished")
}

// stopsOnce has a test for each way in which a worker may be started.
func stopsOnce() map[string]func(*testing.T, Subject) {
	tests := map[string]func(*testing.T, Subject){}
	for name, command := range map[string]manifest.Command{
		"a line":                          line(worker),
		"a line that execs":               line("exec " + worker),
		"a loop":                          line("while :; do " + worker + "; done"),
		"a pipeline":                      line(worker + ` | while read -r text; do echo "$text"; done`),
		"a trap that does not forward":    line("trap : TERM; " + worker),
		"a trap that forwards":            line(`trap 'kill $!' TERM; ` + worker + " & wait; wait"),
		"a wrapper that dies":             script(worker + "; true"),
		"a wrapper that exits":            script("trap exit TERM; " + worker + " & wait"),
		"a wrapper that forwards to a sh": script(`trap 'kill $!' TERM; /bin/sh -c '` + worker + "; true' & wait"),
	} {
		tests["one stop signal behind "+name] = func(t *testing.T, subject Subject) {
			s := subject.Stage(t)
			run, leave := s.startWorker(command)
			s.Must(run.Stop(t.Context(), "TERM"))
			s.finishWorker(run, leave)
		}
	}
	return tests
}

func forwardAndExit(t *testing.T, subject Subject) {
	s := subject.Stage(t)
	run, leave := s.startWorker(script(`trap 'kill $!; exit' TERM; ` + worker + " & wait"))
	s.Must(run.Stop(t.Context(), "TERM"))
	s.awaitUnreached(run)

	// The next provisioner sees an orphan, and must know that it may have had the signal.
	leave()
	s.Driver = s.Open()
	run, err := s.Driver.Find(t.Context(), s.Instance.ID)
	s.Must(err)
	leave = s.watch(run)
	s.Must(run.Stop(t.Context(), "TERM"))
	s.awaitUnreached(run)
	s.finishWorker(run, leave)
}

func deafWrapper(t *testing.T, subject Subject) {
	s := subject.Stage(t)
	run, _ := s.startWorker(script("trap : TERM; " + worker + "; true"))
	s.Must(run.Stop(t.Context(), "TERM"))
	s.awaitUnreached(run)
	s.WantLines("up")
}

func direct(t *testing.T, subject Subject) {
	s := subject.Stage(t)
	run, leave := s.startWorker(script("trap 'exit 3' TERM; " + worker + "; while :; do $ACTOR nap=20; done"))
	// A signal for a process that has gone is for nobody else.
	s.Must(run.Signal(t.Context(), "HUP", driver.Process{PID: -1}))
	s.Must(run.Stop(t.Context(), "TERM", s.worker(run)))
	s.finishWorker(run, leave)
}

func hooks(t *testing.T, subject Subject) {
	for i, command := range []manifest.Command{line(worker), script(worker + "; true"), script(`trap 'kill -HUP $!' HUP; ` + worker + " & wait")} {
		s := subject.StageOn(t, subject.Open(), "web-"+strings.Repeat("1", i+1))
		run, leave := s.startWorker(command)
		s.Must(run.Signal(t.Context(), "HUP"))
		s.AwaitLine("signal 1")
		s.Must(run.Stop(t.Context(), "TERM", s.worker(run)))
		s.AwaitLine("signal 15")
		s.Must(run.Signal(t.Context(), "HUP", s.worker(run)))
		leave()
		s.Wait(run)
		s.WantLines("up", "signal 1", "signal 15", "signal 1", "finished")
		s.Must(s.Driver.Remove(t.Context(), s.Instance.ID))
	}
}

func daemonStopsLast(t *testing.T, subject Subject) {
	s := subject.Stage(t)
	run, leave := s.startWorker(line("$ACTOR detach=say=daemon,await=15; " + worker))
	s.AwaitLine("daemon")
	s.Must(run.Stop(t.Context(), "TERM"))
	s.AwaitLine("signal 15")
	all, err := run.Processes(t.Context())
	s.Must(err)
	s.Must(run.Signal(t.Context(), "HUP", slices.DeleteFunc(all, func(p driver.Process) bool { return !slices.Contains(p.Args, "say=finished") })...))
	leave()
	s.Wait(run)
	if got, want := s.Lines()[2:], []string{"signal 15", "signal 1", "finished", "signal 15"}; !slices.Equal(got, want) {
		t.Errorf("it printed %q, want %q", got, want)
	}
}

// The daemons of these tests inherit a lock, which the next run or command needs.

func daemonOfARun(t *testing.T, subject Subject) {
	s := subject.Stage(t, "lock=held", "detach=hang")
	s.WantExit(s.Start(1), 0)
	s.Instance.Spec.Command = s.command("lock=held", "detach=hang", "say=up", "hang")
	run := s.Start(2)
	s.AwaitLine("up")
	s.Must(run.Stop(t.Context(), "TERM"))
	s.Must(run.Kill(t.Context()))
	s.WantExit(run, 137)
	s.Instance.Spec.Command = s.command("lock=held")
	s.WantExit(s.Start(3), 0)
}

func daemonOfAnExec(t *testing.T, subject Subject) {
	s := subject.Stage(t, "hang")
	s.Start(1)
	if output, code := s.Exec("lock=held", "detach=hang"); code != 0 {
		t.Fatalf("got %q and code %d", output, code)
	}
	bustest.Eventually(t, "the command's daemon to be gone", func() bool {
		_, code := s.Exec("lock=held")
		return code == 0
	})
}
