package process

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
	"github.com/drover-fleet/drover/services/provisioner/internal/supervisor"
)

// passable lets an instance's user pass through a folder and list nothing.
const passable = 0o711

// work returns the folder that is the instance's own.
func (d *Driver) work(id string) string { return filepath.Join(d.Dir, id, "work") }

// makeWork gives an instance a folder that holds its artifact and nothing else.
func (d *Driver) makeWork(ctx context.Context, id string, spec manifest.Resource) error {
	owner, err := lookupAccount(spec.User)
	if err != nil {
		return err
	}
	work := d.work(id)
	if err := errors.Join(makePassable(d.Dir, filepath.Dir(work)), removeAll(work), removeAll(d.seeds(id))); err != nil {
		return err
	}
	if err := os.Mkdir(work, 0o700); err != nil {
		return err
	}
	if err := supervisor.CheckReach(owner.credential, work); err != nil {
		return err
	}
	if spec.Artifact != (manifest.Artifact{}) {
		if err := d.Artifacts.Unpack(ctx, spec.Artifact, work); err != nil {
			return errors.Join(err, removeAll(work))
		}
	}
	if err := cmp.Or(d.clearTargets(id, spec.Volumes), d.noteShipped(id)); err != nil {
		return err
	}
	return owner.own(work)
}

// readyFolder brings an instance's folder to the state in which a run begins.
func (d *Driver) readyFolder(ctx context.Context, in driver.Instance, number int) error {
	if in.Spec.Ephemeral && number > 1 {
		if err := d.makeWork(ctx, in.ID, in.Spec); err != nil {
			return err
		}
	}
	return d.linkVolumes(in)
}

// makePassable makes each of dirs, in order.
func makePassable(dirs ...string) error {
	for _, dir := range dirs {
		// The umask has no say in a Chmod.
		if err := errors.Join(os.MkdirAll(dir, passable), os.Chmod(dir, passable)); err != nil {
			return err
		}
	}
	return nil
}

// removeAll is os.RemoveAll for a tree that may hold read-only folders, as a Go
// module cache does.
func removeAll(dir string) error {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // The second attempt names whatever stays in the way.
		}
		return nil
	})
	return os.RemoveAll(dir)
}
