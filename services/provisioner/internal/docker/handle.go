package docker

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/drover-fleet/drover/internal/bus/wait"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

// suspendTime is how long a signal gets to suspend a process that does not handle it.
const suspendTime = 500 * time.Millisecond

// A handle is the provisioner's hold on a container.
type handle struct {
	in  *instance
	run runRecord
}

// Wait outlasts an engine that is stopped: only the engine can say that a
// container has ended, and with live restore it has not.
func (h *handle) Wait(ctx context.Context) (driver.Exit, error) {
	exit := driver.Exit{Unknown: true}
	for {
		waiting := h.in.engine.ContainerWait(ctx, h.run.ID, client.ContainerWaitOptions{})
		select {
		case ended := <-waiting.Result:
			// This is all there is to know of a container that someone removes.
			exit = driver.Exit{Code: int(ended.StatusCode), At: time.Now()}
		case <-waiting.Error: //nolint:errcheck // Whatever broke the wait, the container itself is asked next.
		}
		switch found, err := h.in.inspect(ctx, h.run); {
		case err == nil && found == nil:
			return exit, nil
		case err == nil && !found.State.Running:
			return exitOf(found.State), nil
		}
		if !wait.For(ctx, retryInterval) {
			return driver.Exit{}, ctx.Err()
		}
	}
}

func (h *handle) Stop(ctx context.Context, signal manifest.Signal) error {
	if latest := h.in.record().Run; latest.Stopped || latest.ID != h.run.ID {
		return nil
	}
	// A full disk does not hold a stop back, since stopping is how space is freed.
	mark := func(stopped bool) { _ = h.in.update(func(r *record) { r.Run.Stopped = stopped }) }
	mark(true)
	err := h.send(context.WithoutCancel(ctx), signal)
	if err != nil {
		mark(false)
	}
	return err
}

func (h *handle) Signal(ctx context.Context, signal manifest.Signal) error {
	if err := h.send(ctx, signal); err != nil || !slices.Contains([]manifest.Signal{"TSTP", "TTIN", "TTOU"}, signal) {
		return err
	}
	// CONT is sent only where it is needed: it discards a TSTP that has yet to be
	// handled, and some programs take it for resume.
	if !wait.For(ctx, suspendTime) {
		return ctx.Err()
	}
	top, err := h.in.engine.ContainerTop(ctx, h.run.ID, client.ContainerTopOptions{Arguments: []string{"-eo", "pid,stat"}})
	if slices.ContainsFunc(top.Processes, func(row []string) bool { return strings.HasPrefix(row[len(row)-1], "T") }) {
		return h.send(ctx, "CONT")
	}
	return unlessEnded(err)
}

func (h *handle) Kill(ctx context.Context) error { return h.send(ctx, "KILL") }

func (h *handle) send(ctx context.Context, signal manifest.Signal) error {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	_, err := h.in.engine.ContainerKill(ctx, h.run.ID, client.ContainerKillOptions{Signal: string(signal)})
	return unlessEnded(err)
}

// unlessEnded drops the errors that say a container is not running.
func unlessEnded(err error) error {
	if errdefs.IsConflict(err) {
		return nil
	}
	return unlessGone(err)
}
