package provisioner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

const (
	// folderInterval is how often the folders of running instances are measured.
	folderInterval = 5 * time.Minute
	// lossShown is how long files that could not be kept have an alert.
	lossShown = 24 * time.Hour
)

// keeper returns the instance's driver, if what the instance writes is to be kept.
func (in *instance) keeper(a protocol.Assignment) (driver.Keeper, bool) {
	keeper, ok := in.driver.(driver.Keeper)
	return keeper, ok && !a.Temporary && !a.Spec.Ephemeral
}

// keepWritten sets aside what a stopped instance wrote, and notes that for the report.
// It leaves alone a folder that another instance is to inherit.
func (in *instance) keepWritten() error {
	keeper, ok := in.keeper(in.Assignment)
	if !ok || in.keptWritten || in.Observed.Written != nil || in.host.hasHeir(in.id) {
		return nil
	}
	// One that is given up before its first run answers for the folder that it was to have.
	if in.Observed.Run == 0 && in.Assignment.Inherits == "" {
		return nil
	}
	if _, err := in.inherit(); err != nil {
		return err
	}
	written, err := keeper.Keep(in.id)
	if err != nil {
		return fmt.Errorf("keeping what it wrote: %w", err)
	}
	if in.keptWritten = true; written.Kept.Count+written.Deleted.Count > 0 {
		in.Observed.Written = &written
	}
	return nil
}

// clean frees what a stopped instance holds, except what is kept or inherited.
func (in *instance) clean(ctx context.Context) error {
	if in.host.hasHeir(in.id) {
		return nil
	}
	if err := in.keepWritten(); err != nil {
		return err
	}
	return in.driver.Clean(ctx, in.id)
}

// inherit takes over the folder that the instance's first run is to have, if any. It asks
// for a wait while the folder's owner, which has written there, has yet to stop.
func (in *instance) inherit() (wait bool, err error) {
	keeper, ok := in.keeper(in.Assignment)
	owner := in.host.instance(in.Assignment.Inherits)
	if !ok || owner == nil || in.Observed.Run > 0 {
		return false, nil
	}
	if owner.snapshot.Load().Observed.State == events.InstanceStopped {
		return false, keeper.HandOver(owner.id, in.id)
	}
	written, err := keeper.Written(owner.id)
	return written.Kept.Count+written.Deleted.Count > 0, err
}

// hasHeir reports whether an instance's folder is to go to one that has yet to run.
func (h *host) hasHeir(id string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.withHeirs()[id]
}

// withHeirs returns the instances that have an heir. It needs the host's lock.
func (h *host) withHeirs() map[string]bool {
	ids := map[string]bool{}
	for _, in := range h.instances {
		if r := in.snapshot.Load(); r.Assignment.Inherits != "" && r.Observed.Run == 0 && !r.over() {
			ids[r.Assignment.Inherits] = true
		}
	}
	return ids
}

// watchFolders looks for running instances that have written more than would be kept.
func (h *host) watchFolders(ctx context.Context) error {
	for {
		for _, in := range h.all() {
			var written events.Written
			r := in.snapshot.Load()
			if keeper, ok := in.keeper(r.Assignment); ok && r.live() && ctx.Err() == nil {
				written, _ = keeper.Written(in.id) // What could be read is a lower bound.
			}
			in.excess.Store(&written.Deleted)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(folderInterval):
		}
	}
}

// folderAlerts names the instances whose files are too large to keep, before and after the loss.
func (h *host) folderAlerts() (alerts []protocol.Alert) {
	for _, in := range h.all() {
		r, excess, fate := in.snapshot.Load(), in.excess.Load(), "will delete"
		if written := r.Observed.Written; written != nil && (r.RetiredAt.IsZero() || time.Since(r.RetiredAt) < lossShown) {
			excess, fate = &written.Deleted, "has deleted"
		} else if r.Observed.State == events.InstanceStopped {
			continue
		}
		if excess != nil && excess.Count > 0 {
			alerts = append(alerts, protocol.Alert{Kind: "folder-size", Message: fmt.Sprintf(
				"keeps %s of what a stopped process wrote, and so %s %s of %s; give %s/%s a volume for them, or set ephemeral",
				humanize.IBytes(driver.KeptBytes), fate, excess, in.id, r.Assignment.App, r.Assignment.Resource)})
		}
	}
	slices.SortFunc(alerts, func(a, b protocol.Alert) int { return strings.Compare(a.Message, b.Message) })
	return alerts
}
