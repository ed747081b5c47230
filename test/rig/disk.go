package rig

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// diskSize has room for a few hosts' records and logs.
const diskSize = "8m"

// MountDisk mounts a small disk in the fleet's folder, and returns its path.
func (f *Fleet) MountDisk() string {
	f.t.Helper()
	NeedRoot(f.t, "mount a small tmpfs")
	disk := filepath.Join(f.Dir, "disk")
	Check(f.t, os.Mkdir(disk, 0o700))
	Must(f.t, Need(f.t, "mount"), "-t", "tmpfs", "-o", "size="+diskSize, "tmpfs", disk)
	f.disk = disk
	return disk
}

// FillDisk leaves no room on that disk until free is called.
func (f *Fleet) FillDisk() (free func()) {
	f.t.Helper()
	if f.disk == "" {
		f.t.Fatal("no disk is mounted")
	}
	ballast, err := os.CreateTemp(f.disk, "ballast")
	Check(f.t, err)
	defer ballast.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		f.t.Fatalf("filling the disk: %v", err)
	}
	return func() { Check(f.t, os.Remove(ballast.Name())) }
}
