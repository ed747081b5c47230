package artifact

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/pkg/manifest"
)

// A destination is told the size of what is coming, or -1 if that is unknown,
// and either refuses it or says where to write it.
type destination func(size int64) (io.Writer, error)

// Fetch copies an artifact from its URL, or else from the fleet's store, to
// path, which appears only once the content is whole and has the right checksum.
// Before anything is written, room is told the size, or -1 if that is unknown,
// and may refuse.
func Fetch(ctx context.Context, js jetstream.JetStream, a manifest.Artifact, path string, room func(size int64) error) error {
	if err := fetch(ctx, js, a, path, room); err != nil {
		return fmt.Errorf("fetching %s: %w", describe(a), err)
	}
	return nil
}

func fetch(ctx context.Context, js jetstream.JetStream, a manifest.Artifact, path string, room func(int64) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := renameio.TempFile(dir, path)
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // It has work to do only after an error that matters more.
	got := newMeter()
	open := func(size int64) (io.Writer, error) { return io.MultiWriter(got, file), room(size) }
	if a.URL != "" {
		err = download(ctx, a.URL, stallTimeout, open)
	} else {
		err = readStored(ctx, js, a.SHA256, open)
	}
	if err != nil {
		return err
	}
	if err := got.verify(a.SHA256); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// describe names an artifact without the parts of a URL that hold credentials.
func describe(a manifest.Artifact) string {
	if u, err := url.Parse(a.URL); err == nil && u.Host != "" {
		return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
	}
	return fmt.Sprintf("sha256:%.12s", a.SHA256)
}
