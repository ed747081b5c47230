// Package process is the driver that runs an instance as a plain process.
package process

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/cache"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
	"github.com/drover-fleet/drover/services/provisioner/internal/logfile"
	"github.com/drover-fleet/drover/services/provisioner/internal/supervisor"
)

// passable lets an instance's user pass through a folder and list nothing.
const passable = 0o711

// A Driver implements [driver.Driver].
type Driver struct {
	// Dir is the absolute path under which each instance has a folder.
	Dir         string
	Artifacts   *cache.Cache
	Supervisors supervisor.Launcher
}

func (d *Driver) folder(id string) supervisor.Folder {
	return supervisor.Folder(filepath.Join(d.Dir, id))
}

// work returns the folder that is the instance's own.
func (d *Driver) work(id string) string { return filepath.Join(d.Dir, id, "work") }

// Prepare makes the instance's work folder, from its artifact if it has one.
func (d *Driver) Prepare(ctx context.Context, id string, spec manifest.Resource, _ func(string)) (image string, err error) {
	return "", d.makeWork(ctx, id, spec)
}

func (d *Driver) makeWork(ctx context.Context, id string, spec manifest.Resource) error {
	owner, err := lookupAccount(spec.User)
	if err != nil {
		return err
	}
	for _, dir := range []string{d.Dir, string(d.folder(id))} {
		// The umask has no say in a Chmod.
		if err := errors.Join(os.MkdirAll(dir, passable), os.Chmod(dir, passable)); err != nil {
			return err
		}
	}
	work := d.work(id)
	if err := removeAll(work); err != nil {
		return err
	}
	if err := os.Mkdir(work, 0o700); err != nil {
		return err
	}
	if spec.Artifact != (manifest.Artifact{}) {
		if err := d.Artifacts.Unpack(ctx, spec.Artifact, work); err != nil {
			return errors.Join(err, removeAll(work))
		}
	}
	return owner.own(work)
}

// Start runs the instance's command under a supervisor of its own.
func (d *Driver) Start(ctx context.Context, in driver.Instance, number int) (driver.Run, error) {
	command, err := d.command(in, in.Spec.Command)
	if err != nil {
		return driver.Run{}, err
	}
	return d.Supervisors.Start(ctx, supervisor.Launch{
		Command: command, Folder: d.folder(in.ID), Number: number, Ports: in.Ports, Shell: in.Spec.Command.Shell != "", Secrets: in.Secrets,
	})
}

// Close stops no instance.
func (d *Driver) Close() error { return d.Supervisors.Close() }

// Find reads what the instance's last supervisor recorded.
func (d *Driver) Find(ctx context.Context, id string) (driver.Run, error) {
	return supervisor.Find(ctx, d.folder(id))
}

// Repair implements [driver.Repairer].
func (d *Driver) Repair(id string, spec manifest.Resource, last driver.Run) error {
	return d.folder(id).Repair(last, spec.Command.Shell != "")
}

// LogDir returns the folder that Logs reads.
func (d *Driver) LogDir(id string) string { return d.folder(id).Logs() }

// Logs reads what the instance's supervisors have kept.
func (d *Driver) Logs(_ context.Context, id string, query driver.LogQuery) (driver.LogPage, error) {
	return logfile.Read(d.LogDir(id), query)
}

// Clean deletes the instance's work folder.
func (d *Driver) Clean(_ context.Context, id string) error { return removeAll(d.work(id)) }

// Remove deletes all of the instance's files.
func (d *Driver) Remove(_ context.Context, id string) error { return removeAll(string(d.folder(id))) }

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
