// Package drivertest holds every driver to the promises of [driver.Driver].
package drivertest

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

// A Subject is a driver under test, on a host that is one test's own.
type Subject struct {
	// Open returns the driver as a provisioner that has just started has it.
	Open func() driver.Driver
	App  string
	// Spec is a resource without its command. Its instances can run /bin/sh.
	Spec manifest.Resource
	// Actor is the path at which they find the program of package dockertest.
	Actor string
	// Listen is the IP address on which they listen, to be reached on loopback.
	Listen string
}

// A Stage takes one instance through its life, and fails the test on any error.
type Stage struct {
	Subject
	Driver   driver.Driver
	Instance driver.Instance
	t        *testing.T
}

// Stage returns a stage for an instance that has the actor take these steps. It
// leaves nothing running when the test ends.
func (s Subject) Stage(t *testing.T, steps ...string) *Stage {
	return s.StageOn(t, s.Open(), "web-1", steps...)
}

// StageOn is like Stage, for one of several instances that share a driver.
func (s Subject) StageOn(t *testing.T, d driver.Driver, id string, steps ...string) *Stage {
	stage := &Stage{Subject: s, Driver: d, t: t, Instance: driver.Instance{
		ID: id, App: s.App, Resource: "web", Spec: s.Spec, Env: map[string]string{"DROVER_ADDRESS": s.Listen},
	}}
	stage.Instance.Spec.Command = stage.command(steps...)
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		if run, err := stage.Driver.Find(ctx, id); err == nil && run.Exit == nil {
			stage.Must(run.Kill(ctx))
			_, err = run.Wait(ctx)
			stage.Must(err)
		}
	})
	return stage
}

func (s *Stage) command(steps ...string) manifest.Command {
	return manifest.Command{Args: append([]string{s.Actor}, steps...)}
}

// Must ends the test on an error.
func (s *Stage) Must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Prepare returns what the driver's Prepare does.
func (s *Stage) Prepare() (image string, err error) {
	return s.Driver.Prepare(s.t.Context(), s.Instance.ID, s.Instance.Spec, func(string) {})
}

// Start begins a run, after preparing the instance if it is the first. The run
// has to outlive the context that it was started in.
func (s *Stage) Start(number int) driver.Run {
	s.t.Helper()
	if number == 1 {
		_, err := s.Prepare()
		s.Must(err)
	}
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	run, err := s.Driver.Start(ctx, s.Instance, number)
	s.Must(err)
	return run
}

// Wait returns how a run ended.
func (s *Stage) Wait(run driver.Run) driver.Exit {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	exit, err := run.Wait(ctx)
	s.Must(err)
	return exit
}

// WantExit waits for a run to end with this code.
func (s *Stage) WantExit(run driver.Run, code int) {
	s.t.Helper()
	if exit := s.Wait(run); exit.Unknown || exit.Code != code || exit.At.IsZero() {
		s.t.Fatalf("run %d ended with %+v, want code %d; it printed %q", run.Number, exit, code, s.Lines())
	}
}

// Lines returns all of the instance's output.
func (s *Stage) Lines() []string {
	s.t.Helper()
	page, err := s.Driver.Logs(s.t.Context(), s.Instance.ID, driver.LogQuery{After: new(int64), Limit: 1 << 30})
	s.Must(err)
	return page.Lines
}

// WantLines compares all of the instance's output.
func (s *Stage) WantLines(want ...string) {
	s.t.Helper()
	if got := s.Lines(); !slices.Equal(got, want) {
		s.t.Errorf("it printed %.200q, want %.200q", got, want)
	}
}

// AwaitLine waits for the instance to print a line.
func (s *Stage) AwaitLine(line string) {
	s.t.Helper()
	bustest.Eventually(s.t, "the line "+line, func() bool { return slices.Contains(s.Lines(), line) })
}

// Exec has the actor take steps beside the instance.
func (s *Stage) Exec(steps ...string) (output string, code int) {
	s.t.Helper()
	reply, err := driver.Capture(s.t.Context(), s.Driver, s.Instance, s.command(steps...))
	s.Must(err)
	return strings.TrimSpace(reply.Output), reply.ExitCode
}
