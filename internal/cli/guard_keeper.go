package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/redisdb"
	"github.com/drover-fleet/drover/pkg/cordon"
)

const (
	keeperName = "keep-lease"
	// keeperPoll is how often a keeper looks for its command. It is not the parent, and
	// so cannot wait for it.
	keeperPoll = 250 * time.Millisecond
)

// A keeper is a second process that looks after guard's lease. It renews the lease while
// the command runs and then releases it, so it does not matter if guard is killed or frozen.
type keeper struct {
	Redis    string `json:"redis"`
	Host     string `json:"host"`
	Instance string `json:"instance"`
	Lease    string `json:"lease"`
	// PID is the command's, or zero if only the release is left to do.
	PID int `json:"pid"`
}

// start starts the keeper's process, which runs until it is done or dismissed.
func (k keeper) start() (dismiss func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, keeperName)
	// What stops or kills guard's process group must not reach it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// An argument would show the password to every user.
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = cmd.Process.Kill() // It may have finished.
		_ = cmd.Wait()
	}, json.NewEncoder(input).Encode(k)
}

// startOrWarn is start for a guard that goes on whether or not it has a keeper.
func (k keeper) startOrWarn(warn func(error)) (dismiss func()) {
	dismiss, err := k.start()
	if err != nil {
		warn(fmt.Errorf("no second process looks after the lease: %w", err))
		return func() {}
	}
	return dismiss
}

func (p *program) keeperCommand() *cobra.Command {
	return &cobra.Command{
		Use: keeperName, Hidden: true, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			var k keeper
			if err := json.NewDecoder(p.stdin).Decode(&k); err != nil {
				return fmt.Errorf("%s is for guard to start: %w", keeperName, err)
			}
			return failure(k.run(command.Context()))
		},
	}
}

func (k keeper) run(ctx context.Context) error {
	client, err := redisdb.Open(k.Redis)
	if err != nil {
		return err
	}
	defer client.Close()
	lease, err := cordon.Client{Redis: client}.Lease(k.Host, k.Instance, k.Lease)
	if err != nil {
		return err
	}
	if k.PID > 0 {
		// Once guard is gone, the instance's hooks may reach the keeper as well.
		unheeded := make(chan os.Signal, 1)
		signal.Notify(unheeded)
		stopRenewing := lease.Keep(ctx)
		for isRunning(k.PID) {
			time.Sleep(keeperPoll)
		}
		stopRenewing()
		signal.Stop(unheeded)
	}
	lease.ReleaseEventually(ctx)
	return nil
}

// isRunning reports whether a process may still be running. One that has exited is a
// zombie for as long as guard is frozen.
func isRunning(pid int) bool {
	if errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return false
	}
	p := process.Process{Pid: int32(pid)}
	status, _ := p.Status() // A state that cannot be read counts as running.
	if !slices.Contains(status, process.Zombie) {
		return true
	}
	threads, _ := p.NumThreads() // The first thread can exit ahead of the others.
	return threads > 1
}
