package supervisor

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/drover-fleet/drover/services/provisioner/internal/pgroup"
)

// A Command is a program and everything that it starts with.
type Command struct {
	// Path is absolute, or relative to Dir.
	Path string
	Argv []string
	Env  []string
	Dir  string
	// User is nil for the provisioner's own.
	User *syscall.Credential
	// Reveal holds absolute paths that User is to reach, like Dir, even if a folder above
	// them is closed to it.
	Reveal []string
}

// A Program is the argv that reaches [Main].
type Program []string

// The arguments of Main.
const (
	modeRun  = "run"
	modeExec = "exec"
)

// Main is the body of the program. Its orders come on standard input, which
// keeps secrets off the disk and out of the process list. They are in gob,
// because JSON would alter a value that is not UTF-8.
func Main(args []string) error {
	orders := gob.NewDecoder(os.Stdin)
	switch {
	case len(args) == 1 && args[0] == modeRun:
		return supervise(orders)
	case len(args) == 1 && args[0] == modeExec:
		return superviseExec(orders)
	default:
		return fmt.Errorf("unexpected arguments %q: only a provisioner runs this command", args)
	}
}

// command returns the program, ready to run in a mode.
func (p Program) command(ctx context.Context, mode string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p[0], slices.Concat(p[1:], []string{mode})...)
	// There is one of these for each instance, so it should have few threads.
	cmd.Env = []string{"GOMAXPROCS=1"}
	if options, ok := os.LookupEnv("GORACE"); ok {
		cmd.Env = append(cmd.Env, "GORACE="+options)
	}
	return cmd
}

// receive makes this process fit to be a command's parent, and reads its orders.
func receive(orders *gob.Decoder, into any) error {
	unix.CloseOnExec(lifelineFD) // which is stdinFD too
	unix.CloseOnExec(reportFD)
	// A signal that is meant for everything, as at shutdown, must leave the
	// supervisor to record what it did. These are caught rather than ignored,
	// because the command would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)
	if err := orders.Decode(into); err != nil {
		return fmt.Errorf("reading the orders: %w", err)
	}
	return nil
}

// start forks the command. Whatever comes of it stays a descendant of this process.
func (c Command) start(attr syscall.SysProcAttr, stdin, stdout, stderr *os.File) (pid int, err error) {
	if err := errors.Join(pgroup.AdoptOrphans(), c.giveStreams(stdin, stdout, stderr)); err != nil {
		return 0, err
	}
	attr.Credential = c.User
	err = c.spawn(func() (err error) {
		pid, err = syscall.ForkExec(c.Path, c.Argv, &syscall.ProcAttr{Env: c.Env, Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd()}, Sys: &attr})
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("cannot run %q: %w", c.Argv[0], err)
	}
	return pid, nil
}
