package supervisor

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-fleet/drover/services/provisioner/internal/pgroup"
)

const (
	// stdinFD is where superviseExec finds the command's input, since its own holds the orders.
	stdinFD = 3
	// killTimeout is how long a supervisor gets to kill its command, before it is killed itself.
	killTimeout = 10 * time.Second
)

// Exec runs a command under a supervisor that keeps no record. Nothing that comes of the
// command outlives it, or ctx, or this process.
func (p Program) Exec(ctx context.Context, c Command, stdin, stdout, stderr *os.File) (exitCode int, err error) {
	report, reporter, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer report.Close()
	defer reporter.Close()
	cmd := p.command(ctx, modeExec)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = stdout, stderr, []*os.File{stdinFD - 3: stdin, reportFD - 3: reporter}
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, killTimeout
	orders, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	cmd.Cancel = orders.Close
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("starting the supervisor: %w", err)
	}
	reporter.Close()
	session, _ := pgroup.Of(cmd.Process.Pid) // The zero group has no members.
	_ = gob.NewEncoder(orders).Encode(c)     // If they do not get through, the exit says so.
	err = cmd.Wait()
	if cmd.ProcessState == nil {
		return 0, err
	}
	if !cmd.ProcessState.Exited() {
		_ = pgroup.Kill(func() []pgroup.Process { return session.Members(func(pgroup.Process) bool { return false }) })
	}
	code := exitOf(cmd.ProcessState.Sys().(syscall.WaitStatus)).Code
	switch refusal, _ := io.ReadAll(report); {
	case code != 0 && ctx.Err() != nil:
		return 0, context.Cause(ctx)
	case len(refusal) > 0:
		return 0, errors.New(string(refusal))
	}
	return code, nil
}

// superviseExec is the other side of [Program.Exec]. It exits with the command's code.
// The end of its orders is the order to kill.
func superviseExec(orders *gob.Decoder) error {
	var c Command
	if err := receive(orders, &c); err != nil {
		return err
	}
	stdin, report := os.NewFile(stdinFD, "stdin"), os.NewFile(reportFD, "report")
	session, err := pgroup.Of(os.Getpid())
	leader := 0
	if err == nil {
		leader, err = c.start(syscall.SysProcAttr{Setpgid: true}, stdin, os.Stdout, os.Stderr)
	}
	if err != nil {
		fmt.Fprint(report, err)
		os.Exit(1)
	}
	stdin.Close()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = killDescendants(session)
	}()
	exit := awaitExit(leader)
	// What cannot be killed is not waited for.
	for more := true; more; {
		more = killDescendants(session) == nil && reapOne()
	}
	unix.Exit(exit.Code)
	return nil
}
