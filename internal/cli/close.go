package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/drover-fleet/drover/internal/daemon"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/planning/lifecycle"
	"github.com/drover-fleet/drover/internal/protocol"
)

// closeHosts drains and stops the instances of `up`, and shows what it waits for. A
// further signal ends the wait early, which is not an error.
func closeHosts(ctx context.Context, ready <-chan daemon.LocalFleet, view *progress, again <-chan struct{}) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-again:
			cancel()
		case <-ctx.Done():
		}
	}()
	view.line(faint, "»", "draining and stopping the instances; Ctrl-C again leaves them running, and cuts the requests in flight")
	var err error
	select {
	case local := <-ready:
		err = emptyHosts(ctx, client.Client{Conn: local.Conn}, local.Hosts, view)
	case <-ctx.Done():
	}
	view.wait(nil)
	switch {
	case ctx.Err() != nil:
		view.line(yellow, "!", "some instances may still be running; the next `drover up` adopts them")
	case err != nil:
		return fmt.Errorf("the instances are left running, and the next `drover up` adopts them: %w", err)
	default:
		view.line(green, "✓", "all stopped; the next `drover up` brings them back")
	}
	return nil
}

func emptyHosts(ctx context.Context, c client.Client, hosts []string, view *progress) error {
	if err := c.Command(ctx, protocol.Command{Verb: protocol.VerbClose, Hosts: hosts}); err != nil {
		return err
	}
	return c.Await(ctx, func(state *fleet.State) (bool, error) {
		waiting := stillRunning(state, hosts)
		if view.wait(waiting); len(waiting) > 0 {
			return false, nil
		}
		for app := range fleet.Sorted(state.Apps) {
			if slices.ContainsFunc(app.Instances(), (*fleet.Instance).Seen) {
				view.line(yellow, "!", fmt.Sprintf("the endpoints and servers of %[1]s keep running elsewhere; only `drover destroy %[1]s` deletes them", app.Name))
			}
		}
		return true, nil
	})
}

// stillRunning describes the instances that the hosts have yet to stop.
func stillRunning(state *fleet.State, hosts []string) (waiting []string) {
	const shown = 10
	for _, host := range hosts {
		for i := range fleet.Sorted(state.Hosts[host].Instances) {
			// A remote resource keeps running. Only its create is waited for, since one
			// that is cut short has no known outcome.
			stays := state.SpecOf(i).Remote() && (i.Seen() || i.Observed.Failures > 0)
			if !i.Staged() && !i.Ended() && !state.Blocked(i) && !stays {
				waiting = append(waiting, lifecycle.Awaited(state, i))
			}
		}
	}
	if len(waiting) > shown {
		waiting = append(waiting[:shown], fmt.Sprintf("%d more", len(waiting)-shown))
	}
	return waiting
}
