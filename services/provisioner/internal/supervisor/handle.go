package supervisor

import (
	"context"
	"os/exec"
	"sync"

	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
	"github.com/drover-fleet/drover/services/provisioner/internal/pgroup"
	"github.com/drover-fleet/drover/services/provisioner/internal/proctree"
)

// A handle implements [driver.Handle].
type handle struct {
	*proctree.Courier
	*site
	// These are known only to the provisioner that made the start.
	child   *exec.Cmd // the supervisor, which is this process's to reap
	reap    sync.Once
	secrets map[string]string
}

func newHandle(folder Folder, s status) *handle {
	site := &site{folder: folder, run: s}
	return &handle{Courier: proctree.NewCourier(site), site: site}
}

func (h *handle) Wait(ctx context.Context) (driver.Exit, error) {
	defer h.Follow(ctx, h.Pursue)()
	if err := h.folder.awaitSupervisor(ctx); err != nil {
		return driver.Exit{}, err
	}
	if h.child != nil {
		go h.reap.Do(func() { _ = h.child.Wait() }) // The journal says how the command ended; this would not.
	}
	var s status
	err := poll(ctx, func() bool {
		var err error
		s, err = h.folder.status()
		return err == nil
	})
	switch {
	case err != nil:
	case s.Exit == nil:
		err = h.replaceSupervisor(ctx)
	case h.hasUntraced():
		err = poll(ctx, h.empty)
	}
	return s.exit(), err
}

// replaceSupervisor does what it can of the job of a supervisor that was killed. Only a
// parent is told of an exit, so it has to poll.
func (h *handle) replaceSupervisor(ctx context.Context) error {
	if output, input, err := h.folder.openOutput(); err == nil {
		input.Close()
		if h.run.Masked && h.secrets == nil {
			defer dropLog(h.folder, output)()
		} else {
			defer keepLog(h.folder, output, h.secrets)()
		}
	}
	if err := poll(ctx, func() bool { return !h.run.group().LeaderAlive() }); err != nil {
		return err
	}
	if !h.folder.expects(driver.Exit{Unknown: true}) {
		_ = h.Kill(ctx) // What survives keeps the run alive, for all to see.
	}
	return poll(ctx, h.empty)
}

// exit returns how a run that is over ended.
func (s status) exit() driver.Exit {
	if s.Exit == nil {
		return driver.Exit{Unknown: true}
	}
	return *s.Exit
}

func (h *handle) Kill(context.Context) error { return pgroup.Kill(h.members) }
