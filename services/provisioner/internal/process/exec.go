package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
	"github.com/drover-fleet/drover/services/provisioner/internal/supervisor"
)

// lastExecOutput bounds the wait for a pipe that a process outside the command's
// group holds open.
const lastExecOutput = 250 * time.Millisecond

// Exec runs a command in a process group of its own, and leaves none of it behind.
func (d *Driver) Exec(ctx context.Context, in driver.Instance, c manifest.Command, streams driver.Streams) (int, error) {
	command, err := d.command(in, c)
	if err != nil {
		return 0, err
	}
	// With pipes of its own, os/exec would wait for input that never ends, or else
	// drop the output of a reader that is slow.
	stdin, feed, inErr := os.Pipe()
	output, stdout, outErr := os.Pipe()
	remarks, stderr, errErr := os.Pipe()
	defer closeAll(stdin, feed, output, stdout, remarks, stderr)
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		return 0, err
	}
	cmd, err := d.Supervisors.Unsupervised(ctx, command, stdin)
	if err != nil {
		return 0, err
	}
	killGroup := func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Stdout, cmd.Stderr, cmd.Cancel = stdout, stderr, killGroup
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("cannot run %q: %w", command.Argv[0], err)
	}
	closeAll(stdin, stdout, stderr)

	go func() {
		defer feed.Close()
		if streams.Stdin != nil {
			_, _ = io.Copy(feed, streams.Stdin) // A command need not read all of its input.
		}
	}()
	ended := make(chan struct{})
	var copying sync.WaitGroup
	copying.Go(func() { drain(streams.Stdout, output, ended) })
	copying.Go(func() { drain(streams.Stderr, remarks, ended) })
	err = cmd.Wait()
	_ = killGroup() // Most often there is nothing left to kill.
	close(ended)
	for _, pipe := range []*os.File{output, remarks} {
		_ = pipe.SetReadDeadline(time.Now().Add(lastExecOutput))
	}
	copying.Wait()
	switch {
	case cmd.ProcessState == nil:
		return 0, err
	case ctx.Err() != nil && !cmd.ProcessState.Exited():
		return 0, context.Cause(ctx)
	}
	return supervisor.ExitOf(cmd.ProcessState.Sys().(syscall.WaitStatus)).Code, nil
}

// drain copies a command's output. Once the command has ended, it takes what a
// pipe can hold and no more, however long the writer needs.
func drain(w io.Writer, pipe *os.File, ended <-chan struct{}) {
	defer pipe.Close()
	const largestPipe = 1 << 20
	buffer := make([]byte, 32<<10)
	for late := 0; late < largestPipe/len(buffer); {
		n, err := pipe.Read(buffer)
		if err != nil {
			return
		}
		if _, err := w.Write(buffer[:n]); err != nil {
			return
		}
		select {
		case <-ended:
			late++
			_ = pipe.SetReadDeadline(time.Now().Add(lastExecOutput))
		default:
		}
	}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}
