package docker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/volume"
	"github.com/moby/moby/client"

	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

// checkVolumes refuses to make an empty volume where a host of this name left one
// under another owner's id, which is what a lost data folder looks like. It cannot
// take that one over, since it may as well be another fleet's, and in use.
func (d *Driver) checkVolumes(ctx context.Context, of driver.Instance) error {
	for _, v := range of.Spec.Volumes {
		if !v.Named() {
			continue
		}
		ours := d.name(of.App, v.Source)
		prefix := strings.TrimSuffix(ours, d.owner)
		list, err := d.engine.VolumeList(ctx, client.VolumeListOptions{Filters: client.Filters{}.Add("name", prefix)})
		if err != nil {
			return err
		}
		if slices.ContainsFunc(list.Items, func(found volume.Volume) bool { return found.Name == ours }) {
			continue
		}
		for _, found := range list.Items {
			// One that was made by hand, as this error advises, has no labels.
			host, labelled := found.Labels[labelHost]
			if owner, alike := strings.CutPrefix(found.Name, prefix); alike && len(owner) == len(d.owner) && (!labelled || host == d.config.Host) {
				return fmt.Errorf("volume %s would be empty, and %s is left from an earlier data folder: "+
					"copy that into %s, or start afresh with `docker volume create %[3]s`", v.Source, found.Name, ours)
			}
		}
	}
	return nil
}
