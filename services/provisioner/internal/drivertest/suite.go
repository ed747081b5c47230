package drivertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
	"github.com/drover-fleet/drover/services/provisioner/internal/ports"
)

// Run runs the whole suite, with a new subject for each test.
func Run(t *testing.T, subject func(*testing.T) Subject) {
	tests := map[string]func(*testing.T, Subject){
		"exit codes and logs outlast runs": exits,
		"a run is adopted":                 adoption,
		"signals":                          signals,
		"a shell's children finish":        shell,
		"a missing program":                missingProgram,
		"ports":                            listening,
		"logs are masked and paged":        logs,
		"logs are bounded":                 boundedLogs,
		"exec":                             exec,
		"exec is killed":                   execKilled,
		"a wrapper forwards and exits":     forwardAndExit,
		"a wrapper keeps the signal":       deafWrapper,
		"a worker is stopped directly":     direct,
		"hooks reach a wrapped worker":     hooks,
		"a daemon is stopped last":         daemonStopsLast,
		"a daemon ends with its run":       daemonOfARun,
		"a daemon ends with its exec":      daemonOfAnExec,
	}
	maps.Copy(tests, stopsOnce())
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, subject(t))
		})
	}
}

func exits(t *testing.T, subject Subject) {
	s := subject.Stage(t, "say=$WORD", "exit=$CODE")
	_, err := s.Prepare()
	s.Must(err)
	if _, err := s.Driver.Find(t.Context(), s.Instance.ID); !errors.Is(err, driver.ErrNoRun) {
		t.Fatalf("before any start, Find = %v", err)
	}
	for n, code := range []int{3, 0} {
		s.Instance.Env["WORD"], s.Instance.Env["CODE"] = fmt.Sprint("run ", n+1, " $HOME"), strconv.Itoa(code)
		run := s.Start(n + 1)
		s.WantExit(run, code)
		s.Must(errors.Join(run.Stop(t.Context(), "TERM"), run.Signal(t.Context(), "HUP"), run.Kill(t.Context())))
		s.Driver = s.Open()
		if found, err := s.Driver.Find(t.Context(), s.Instance.ID); err != nil || found.Number != n+1 || found.Exit == nil || found.Exit.Code != code {
			t.Fatalf("after run %d, Find = %+v, %v", n+1, found, err)
		}
	}
	for range 2 {
		s.Must(s.Driver.Clean(t.Context(), s.Instance.ID))
		s.WantLines("run 1 $HOME", "run 2 $HOME")
	}
	for range 2 {
		s.Must(s.Driver.Remove(t.Context(), s.Instance.ID))
		s.WantLines()
	}
}

func adoption(t *testing.T, subject Subject) {
	s := subject.Stage(t, "say=up", "await=15", "await=1", "exit=7")
	run := s.Start(1)
	s.AwaitLine("up")
	s.Must(run.Stop(t.Context(), "TERM"))
	s.AwaitLine("signal 15")
	gone, leave := context.WithCancel(t.Context())
	leave()
	if _, err := run.Wait(gone); err == nil {
		t.Error("Wait says that a live run has ended")
	}

	s.Driver = s.Open()
	found, err := s.Driver.Find(t.Context(), s.Instance.ID)
	if err != nil || found.Exit != nil || found.Number != 1 || found.PID == 0 || found.PID != run.PID || !found.StartedAt.Equal(run.StartedAt) {
		t.Fatalf("Find = %+v, %v; want %+v", found, err, run)
	}
	s.Must(found.Stop(t.Context(), "TERM"))
	s.Must(found.Signal(t.Context(), "HUP"))
	s.WantExit(found, 7)
	s.WantLines("up", "signal 15", "signal 1")
}

func signals(t *testing.T, subject Subject) {
	s := subject.Stage(t, "say=up", "await=1", "hang")
	run := s.Start(1)
	s.AwaitLine("up")
	// The actor does not handle TSTP, and answers the next signal only if it is awake.
	s.Must(run.Signal(t.Context(), "TSTP"))
	s.Must(run.Signal(t.Context(), "HUP"))
	s.AwaitLine("signal 1")
	s.Must(run.Kill(t.Context()))
	s.WantExit(run, 137)
}

func shell(t *testing.T, subject Subject) {
	s := subject.Stage(t)
	s.Instance.Spec.Drain.Quiet = &manifest.Hook{Signal: "HUP"}
	s.Instance.Spec.Command = manifest.Command{Shell: "true && " + s.Actor + " say=up await=1 await=15 nap=300 say=finished; true"}
	run := s.Start(1)
	s.AwaitLine("up")
	s.Must(run.Signal(t.Context(), "HUP"))
	s.AwaitLine("signal 1")
	s.Must(run.Stop(t.Context(), "TERM"))
	s.Wait(run)
	s.WantLines("up", "signal 1", "signal 15", "finished")
}

// missingProgram allows either a start that fails or a run that does.
func missingProgram(t *testing.T, subject Subject) {
	s := subject.Stage(t)
	s.Instance.Spec.Command = manifest.Command{Args: []string{"/no/such-program"}}
	_, err := s.Prepare()
	s.Must(err)
	run, err := s.Driver.Start(t.Context(), s.Instance, 1)
	cause := fmt.Sprint(err)
	if err == nil {
		s.WantExit(run, 127)
		cause = strings.Join(s.Lines(), "\n")
	} else if _, err := s.Driver.Find(t.Context(), s.Instance.ID); !errors.Is(err, driver.ErrNoRun) {
		t.Errorf("after a start that failed, Find = %v", err)
	}
	if !strings.Contains(cause, "/no/such-program") {
		t.Errorf("the cause given is %q", cause)
	}
}

// Port claims a free port on loopback for the length of a test.
func Port(t *testing.T) int {
	t.Helper()
	claim := &ports.Claim{IP: "127.0.0.1"}
	t.Cleanup(claim.Release)
	numbers, err := claim.Take(map[string]int{"any": 0}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return numbers["any"]
}

// AwaitPage waits for an HTTP server at address to answer with a line.
func AwaitPage(t *testing.T, address, line string) {
	t.Helper()
	bustest.Eventually(t, address+" to answer "+line, func() bool {
		response, err := http.Get("http://" + address)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body) == line+"\n"
	})
}

func listening(t *testing.T, subject Subject) {
	s, port := subject.Stage(t, "serve=hello", "hang"), Port(t)
	s.Instance.Ports, s.Instance.Env["PORT"] = map[string]int{"http": port}, strconv.Itoa(port)
	s.Start(1)
	AwaitPage(t, fmt.Sprint("127.0.0.1:", port), "hello")
	if found, err := s.Open().Find(t.Context(), s.Instance.ID); err != nil || found.Ports["http"] != port {
		t.Errorf("Find = %+v, %v; want port %d", found, err, port)
	}
}
