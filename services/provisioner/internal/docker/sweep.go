package docker

import (
	"context"
	"strings"

	"github.com/moby/moby/client"

	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

// labelTemporary marks the containers and volumes of a rehearsal. No volume is ever
// deleted without it.
const labelTemporary = "drover.temporary"

// labelsFor returns the labels that an instance's container and volumes share.
func (d *Driver) labelsFor(in driver.Instance) map[string]string {
	labels := d.labels(in.App)
	if in.Temporary {
		labels[labelTemporary] = "true"
	}
	return labels
}

// Sweep implements [driver.Sweeper]. A container goes with its instance's record,
// so one that is found here is only named.
func (d *Driver) Sweep(ctx context.Context, app string, remove bool) (removed, left []events.Leftover, err error) {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	ours := client.Filters{}.Add("label", labelOwner+"="+d.owner, labelApp+"="+app)
	removeOrList := func(kind, name string, removable bool, discard func() error) {
		leftover := events.Leftover{Kind: kind, Name: name}
		if !remove || !removable {
			left = append(left, leftover)
		} else if err := unlessGone(discard()); err != nil {
			leftover.Reason = err.Error()
			left = append(left, leftover)
		} else {
			removed = append(removed, leftover)
		}
	}

	containers, err := d.engine.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: ours})
	if err != nil {
		return nil, nil, err
	}
	for _, found := range containers.Items {
		left = append(left, events.Leftover{Kind: "container", Name: found.ID[:12]})
	}
	networks, err := d.engine.NetworkList(ctx, client.NetworkListOptions{Filters: ours})
	if err != nil {
		return nil, nil, err
	}
	for _, found := range networks.Items {
		removeOrList("network", found.Name, found.Name == d.name(app), func() error {
			_, err := d.engine.NetworkRemove(ctx, found.ID, client.NetworkRemoveOptions{})
			return err
		})
	}
	volumes, err := d.engine.VolumeList(ctx, client.VolumeListOptions{Filters: ours})
	for _, found := range volumes.Items {
		removeOrList("volume", found.Name, found.Labels[labelTemporary] != "" && strings.HasSuffix(found.Name, "."+d.owner), func() error {
			_, err := d.engine.VolumeRemove(ctx, found.Name, client.VolumeRemoveOptions{})
			return err
		})
	}
	return removed, left, err
}
