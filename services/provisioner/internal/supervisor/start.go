package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

// settleTimeout bounds the wait for a supervisor that is about to start its command.
const settleTimeout = 10 * time.Second

// A Launch is the order for one run.
type Launch struct {
	Command
	// Number and Ports are kept for [Find] to give back.
	Number int
	Ports  map[string]int
	// Shell sends the stop signal to the whole group, since a shell passes none
	// on. Otherwise the leader gets it, and the rest once the leader has gone.
	Shell bool
	// Secrets are masked in the logs.
	Secrets map[string]string
}

// Start starts a supervisor, and returns once its command runs.
func (p Program) Start(ctx context.Context, folder Folder, launch Launch) (driver.Run, error) {
	// A start that has begun is seen through, so that an error proves there was none.
	ctx = context.WithoutCancel(ctx)
	cmd, err := command(ctx, p, launch, modeRun, string(folder))
	if err != nil {
		return driver.Run{}, err
	}
	refusal, err := spawn(cmd, folder)
	if err != nil {
		return driver.Run{}, err
	}
	if refusal != "" {
		_ = cmd.Wait() // The refusal says more than the exit code.
		return driver.Run{}, errors.New(refusal)
	}

	var run driver.Run
	_ = poll(ctx, func() bool {
		run, err = find(ctx, folder, cmd)
		return err == nil || errors.Is(err, driver.ErrNoRun)
	})
	if err != nil || run.Exit != nil {
		_ = cmd.Wait() // It has let go of the lifeline, so it is gone.
	}
	if err != nil {
		return run, fmt.Errorf("the supervisor %q ended before it started anything: %s", p, cmd.ProcessState)
	}
	return run, nil
}

// spawn starts cmd as the folder's supervisor and returns its report.
func spawn(cmd *exec.Cmd, folder Folder) (refusal string, err error) {
	lifeline, err := folder.reset()
	if err != nil {
		return "", err
	}
	report, reporter, err := os.Pipe()
	if err != nil {
		return "", errors.Join(err, lifeline.Close())
	}
	defer report.Close()

	cmd.ExtraFiles = []*os.File{lifelineFD - 3: lifeline, reportFD - 3: reporter}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	lifeline.Close()
	reporter.Close()
	if err != nil {
		return "", fmt.Errorf("starting the supervisor: %w", err)
	}
	text, _ := io.ReadAll(report) // Without a report, the journal tells what happened.
	return string(text), nil
}

// reset clears away the last run, and returns the lifeline for the next.
func (f Folder) reset() (*os.File, error) {
	if held, err := f.supervised(); err != nil {
		return nil, err
	} else if held {
		return nil, fmt.Errorf("an earlier supervisor still holds %s", f.lifeline())
	}
	for _, path := range []string{f.journal(), f.stopMark(), f.lifeline()} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if err := os.MkdirAll(f.Logs(), 0o700); err != nil {
		return nil, err
	}
	if err := unix.Mkfifo(f.lifeline(), 0o600); err != nil {
		return nil, &fs.PathError{Op: "mkfifo", Path: f.lifeline(), Err: err}
	}
	// Opening it for writing alone would wait for a reader.
	return os.OpenFile(f.lifeline(), os.O_RDWR, 0)
}

// Find returns the latest run in folder, or [driver.ErrNoRun].
func Find(ctx context.Context, folder Folder) (driver.Run, error) { return find(ctx, folder, nil) }

// find is given the supervisor if that is a child of this process.
func find(ctx context.Context, folder Folder, child *exec.Cmd) (driver.Run, error) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	var (
		s              status
		held           bool
		heldErr, ioErr error
	)
	waitErr := poll(ctx, func() bool {
		// In this order, a journal that has no supervisor is complete.
		held, heldErr = folder.supervised()
		s, ioErr = folder.status()
		return !held || s.Group != nil
	})
	switch err := errors.Join(heldErr, ioErr); {
	case err != nil:
		return driver.Run{}, err
	case waitErr != nil:
		return driver.Run{}, fmt.Errorf("the supervisor that holds %s has yet to start its command: %w", folder.lifeline(), waitErr)
	case s.Number == 0:
		return driver.Run{}, driver.ErrNoRun
	}

	h := &handle{folder: folder, shell: s.Shell, child: child}
	run := driver.Run{Handle: h, Number: s.Number, Ports: s.Ports, StartedAt: s.StartedAt}
	if s.Group != nil {
		h.group, run.PID = *s.Group, s.Group.Leader
	}
	if !held && (s.Exit != nil || !h.group.Alive()) {
		run.Exit = new(s.exit())
	}
	return run, nil
}
