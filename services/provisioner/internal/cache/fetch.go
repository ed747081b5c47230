package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// quickRetries are the waits between the attempts of one fetch. They ride out a
// dropped connection, which should not fail a release.
var quickRetries = []time.Duration{100 * time.Millisecond, 500 * time.Millisecond}

var errNoRoom = errors.New("not enough free disk")

func (c *Cache) fetch(ctx context.Context, a manifest.Artifact, path string) error {
	err := artifact.Fetch(ctx, c.js, a, path, c.room)
	for _, wait := range quickRetries {
		if !transient(err) {
			break
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(wait):
		}
		err = artifact.Fetch(ctx, c.js, a, path, c.room)
	}
	return err
}

func transient(err error) bool {
	return err != nil && !errors.Is(err, errNoRoom) && !errors.Is(err, artifact.ErrMissing) && !errors.Is(err, artifact.ErrTooLarge)
}

// CheckRoom returns an error if the disk is too full for any download.
func (c *Cache) CheckRoom() error {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	return c.room(-1)
}

// room refuses a download that would take the disk below the floor. A size that
// is not known is -1.
func (c *Cache) room(size int64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(c.dir, &disk); err != nil {
		return fmt.Errorf("measuring the free space in %s: %w", c.dir, err)
	}
	free, needed := disk.Bavail*uint64(disk.Bsize), uint64(max(size, 0))
	if free >= needed && free-needed >= c.floor {
		return nil
	}
	download := ""
	if size >= 0 {
		download = ", the artifact takes " + humanize.IBytes(needed) + ","
	}
	return fmt.Errorf("%w: %s has %s free%s and the floor is %s; free some space or lower --min-free-disk",
		errNoRoom, c.dir, humanize.IBytes(free), download, humanize.IBytes(c.floor))
}
