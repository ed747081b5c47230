package supervisor

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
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
	modeRun   = "run"
	modeEnter = "enter"
)

// Main is the body of the program. Its orders come on standard input, which
// keeps secrets off the disk and out of the process list. They are in gob,
// because JSON would alter a value that is not UTF-8.
func Main(args []string) error {
	orders := gob.NewDecoder(os.Stdin)
	switch {
	case len(args) == 1 && args[0] == modeRun:
		return supervise(orders)
	case len(args) == 1 && args[0] == modeEnter:
		return enter(orders)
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

// Unsupervised returns c as a plain child of this process.
func (p Program) Unsupervised(ctx context.Context, c Command, stdin *os.File) (*exec.Cmd, error) {
	if c.User != nil {
		// os/exec changes user before folder, and the user may have no way there.
		cmd, orders := p.command(ctx, modeEnter), &bytes.Buffer{}
		cmd.Stdin, cmd.ExtraFiles = orders, []*os.File{stdin}
		return cmd, gob.NewEncoder(orders).Encode(c)
	}
	cmd := exec.CommandContext(ctx, c.Path)
	cmd.Args, cmd.Env, cmd.Dir, cmd.Stdin = c.Argv, c.Env, c.Dir, stdin
	return cmd, nil
}

// stdinFD is where enter finds the command's input, since its own holds the orders.
const stdinFD = 3

// enter goes to a command's folder, takes on its user, and becomes it.
func enter(orders *gob.Decoder) error {
	var c Command
	if err := orders.Decode(&c); err != nil {
		return fmt.Errorf("reading the command: %w", err)
	}
	if err := errors.Join(unix.Dup2(stdinFD, 0), unix.Close(stdinFD), c.giveStreams(os.Stdin, os.Stdout, os.Stderr)); err != nil {
		return err
	}
	return c.spawn(func() error {
		if err := become(c.User); err != nil {
			return fmt.Errorf("changing user: %w", err)
		}
		return fmt.Errorf("cannot run %q: %w", c.Argv[0], syscall.Exec(c.Path, c.Argv, c.Env))
	})
}

func become(user *syscall.Credential) error {
	if err := syscall.Setgroups(groupsOf(user)); err != nil {
		return err
	}
	if err := syscall.Setgid(int(user.Gid)); err != nil {
		return err
	}
	return syscall.Setuid(int(user.Uid))
}
