package docker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"github.com/drover-fleet/drover/internal/bus/wait"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

const (
	// execPoll paces the wait for an exit code, which the engine does not announce.
	execPoll = 20 * time.Millisecond
	// startPolls is how many of those a command gets to start, before it can be killed.
	startPolls = 100
	// killTimeout bounds the attempt to kill a command.
	killTimeout = 10 * time.Second
	// killScript kills the processes whose environment holds $1, with nothing but
	// what a shell has built in.
	killScript = `for p in /proc/[0-9]*; do
	while read -r line || [ -n "$line" ]; do
		case $line in *"$1"*) kill -9 "${p#/proc/}"; esac
	done <"$p/environ"
done 2>/dev/null`
)

// Exec runs a command in the instance's container, with its secrets as they are now.
func (d *Driver) Exec(ctx context.Context, of driver.Instance, command manifest.Command, streams driver.Streams) (int, error) {
	containerID, mark := d.instance(of.ID).record().Run.ID, "DROVER_EXEC="+nonce()
	created, err := d.engine.ExecCreate(ctx, containerID, client.ExecCreateOptions{
		Cmd: command.Argv(), Env: append(environment(of), mark), AttachStdin: streams.Stdin != nil, AttachStdout: true, AttachStderr: true,
		// Input that happens to hold the usual keys would be cut off there.
		DetachKeys: "ctrl-@,ctrl-_,d,r,o,v,e,r,ctrl-_,ctrl-@",
	})
	if err != nil {
		return 0, err
	}
	attached, err := d.engine.ExecAttach(ctx, created.ID, client.ExecAttachOptions{})
	code := 0
	if err == nil {
		// This comes after any kill, or the command would take it for the end of its input.
		defer attached.Close()
		if code, err = d.relayStreams(ctx, created.ID, attached, streams); err == nil {
			return code, nil
		}
	}
	err = cmp.Or(context.Cause(ctx), err)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	if killErr := d.killExec(ctx, containerID, created.ID, mark); killErr != nil {
		return 0, fmt.Errorf("%w, but may still be running: %w", err, killErr)
	}
	return 0, err
}

// relayStreams carries the streams of a command, and returns its exit code.
func (d *Driver) relayStreams(ctx context.Context, execID string, attached client.ExecAttachResult, streams driver.Streams) (int, error) {
	defer context.AfterFunc(ctx, func() { _ = attached.Conn.SetReadDeadline(time.Now()) })()
	if streams.Stdin != nil {
		go func() {
			// A command need not read all of its input.
			_, _ = io.Copy(attached.Conn, streams.Stdin)
			_ = attached.CloseWrite()
		}()
	}
	if _, err := stdcopy.StdCopy(streams.Stdout, streams.Stderr, attached.Reader); err != nil && !errors.Is(err, syscall.ECONNRESET) {
		return 0, err
	}
	for {
		state, err := d.engine.ExecInspect(ctx, execID, client.ExecInspectOptions{})
		if err != nil || !state.Running {
			return state.ExitCode, err
		}
		if !wait.For(ctx, execPoll) {
			return 0, ctx.Err()
		}
	}
}

// killExec kills a command and its children, for which the engine has no call. A
// provisioner that shares the engine's processes does it itself, and any other
// needs a shell in the image. Both go by the mark in the command's environment.
func (d *Driver) killExec(ctx context.Context, containerID, execID, mark string) error {
	// A command has no pid while it starts, nor ever if the request to start it was lost.
	for range startPolls {
		switch state, err := d.engine.ExecInspect(ctx, execID, client.ExecInspectOptions{}); {
		case err != nil || !state.Running && state.PID != 0:
			return unlessGone(err)
		case state.PID == 0:
			if !wait.For(ctx, execPoll) {
				return ctx.Err()
			}
		case killGroup(state.PID, mark):
			return nil
		default:
			return d.killWithin(ctx, containerID, mark)
		}
	}
	return nil
}

// killGroup kills the process group that pid leads, if pid carries the mark.
func killGroup(pid int, mark string) bool {
	environ, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ") // What cannot be read proves nothing.
	return bytes.Contains(environ, []byte(mark)) && syscall.Kill(-pid, syscall.SIGKILL) == nil
}

func (d *Driver) killWithin(ctx context.Context, containerID, mark string) error {
	created, err := d.engine.ExecCreate(ctx, containerID, client.ExecCreateOptions{
		Cmd: []string{"/bin/sh", "-c", killScript, "sh", mark}, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return unlessEnded(err)
	}
	attached, err := d.engine.ExecAttach(ctx, created.ID, client.ExecAttachOptions{})
	if err != nil {
		return unlessEnded(err)
	}
	defer attached.Close()
	code, err := d.relayStreams(ctx, created.ID, attached, driver.Streams{Stdout: io.Discard, Stderr: io.Discard})
	if code == 126 || code == 127 {
		return errors.New("the image has no /bin/sh to kill it with, and the provisioner cannot reach the engine's processes")
	}
	return err
}
