package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
	"github.com/drover-fleet/drover/services/provisioner/internal/pgroup"
)

// A handle implements [driver.Handle].
type handle struct {
	folder Folder
	group  pgroup.Group
	shell  bool
	child  *exec.Cmd // the supervisor, if it is this process's to reap
}

func (h *handle) Wait(ctx context.Context) (driver.Exit, error) {
	if err := h.folder.awaitSupervisor(ctx); err != nil {
		return driver.Exit{}, err
	}
	if h.child != nil {
		go h.child.Wait() //nolint:errcheck // The journal says how the command ended; this would not.
	}
	var s status
	err := poll(ctx, func() bool {
		var err error
		s, err = h.folder.status()
		return err == nil
	})
	if err == nil && s.Exit == nil {
		err = h.watchUnsupervised(ctx)
	}
	return s.exit(), err
}

// watchUnsupervised watches a group whose supervisor was killed. Only a parent is told of
// an exit, so it has to poll.
func (h *handle) watchUnsupervised(ctx context.Context) error {
	if err := poll(ctx, func() bool { return !h.group.LeaderAlive() }); err != nil {
		return err
	}
	signalLeftovers(h.folder, h.group, h.shell, driver.Exit{Unknown: true})
	return poll(ctx, func() bool { return !h.group.Alive() })
}

// exit returns how a run that is over ended.
func (s status) exit() driver.Exit {
	if s.Exit == nil {
		return driver.Exit{Unknown: true}
	}
	return *s.Exit
}

func (h *handle) Stop(_ context.Context, signal manifest.Signal) error {
	sig, err := numberOf(signal)
	if err != nil {
		return err
	}
	// Without the mark, the leader's exit would look unasked and its children
	// would be killed at once.
	if err := os.Symlink(strconv.Itoa(int(sig)), h.folder.stopMark()); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return h.send(sig)
}

func (h *handle) Signal(_ context.Context, signal manifest.Signal) error {
	sig, err := numberOf(signal)
	if err != nil {
		return err
	}
	// A shell dies of most signals that its children handle. Without the note,
	// that would look unasked and they would be killed.
	if h.shell {
		if err := h.folder.noteHook(signal); err != nil {
			return err
		}
	}
	return h.send(sig)
}

func (h *handle) send(sig unix.Signal) error {
	if h.shell {
		return h.group.Signal(sig)
	}
	return h.group.SignalLeader(sig)
}

func numberOf(signal manifest.Signal) (unix.Signal, error) {
	sig := unix.SignalNum("SIG" + string(signal))
	if sig == 0 {
		return 0, fmt.Errorf("this host has no signal %s", signal)
	}
	return sig, nil
}

func (h *handle) Kill(context.Context) error { return h.group.Signal(unix.SIGKILL) }
