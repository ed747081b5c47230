package process

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/drover-fleet/drover/internal/plain"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
	"github.com/drover-fleet/drover/services/provisioner/internal/redact"
	"github.com/drover-fleet/drover/services/provisioner/internal/supervisor"
)

const (
	maxExecOutput = 64 << 10
	// lastExecOutput bounds the wait for a pipe that the command's children hold open.
	lastExecOutput = 250 * time.Millisecond
)

// Exec runs a command in a process group of its own, and leaves none of it behind.
func (d *Driver) Exec(ctx context.Context, in driver.Instance, c manifest.Command) (wire.ExecReply, error) {
	command, err := d.command(in, c)
	if err != nil {
		return wire.ExecReply{}, err
	}
	cmd, err := d.Supervisor.Unsupervised(ctx, command)
	if err != nil {
		return wire.ExecReply{}, err
	}
	var output strings.Builder
	masked := redact.NewWriter(in.Secrets, func(text string) {
		if output.Len() <= maxExecOutput {
			output.WriteString(text)
		}
	})
	killGroup := func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Stdout, cmd.Stderr = masked, masked
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel, cmd.WaitDelay = killGroup, lastExecOutput

	if err := cmd.Run(); cmd.ProcessState == nil {
		return wire.ExecReply{}, fmt.Errorf("cannot run %q: %w", command.Argv[0], err)
	}
	_ = killGroup() // Most often there is nothing left to kill.
	if ctx.Err() != nil && !cmd.ProcessState.Exited() {
		return wire.ExecReply{}, context.Cause(ctx)
	}
	masked.Flush()
	exit := supervisor.ExitOf(cmd.ProcessState.Sys().(syscall.WaitStatus))
	return wire.ExecReply{ExitCode: exit.Code, Output: plain.Clip(output.String(), maxExecOutput)}, nil
}
