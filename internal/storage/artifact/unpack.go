package artifact

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/drover-fleet/drover/pkg/manifest"
)

var (
	errTooManyEntries = fmt.Errorf("%w: the limit for an artifact is %d files", ErrTooLarge, maxEntries)
	errUnpackedSize   = fmt.Errorf("%w: the limit for an unpacked artifact is %d GiB", ErrTooLarge, maxUnpacked>>30)
)

// Unpack puts the artifact that was fetched to path into dir. A stored object,
// or a URL whose path ends in .tar.gz or .tgz, is extracted; any other URL is one
// executable file under its base name. After an error, dir may hold part of it.
//
// Nothing is written outside dir, but a symbolic link may point anywhere, as
// those of a Python environment do. Whoever walks dir must not follow them.
func Unpack(a manifest.Artifact, path, dir string) error {
	if err := unpack(a, path, dir); err != nil {
		return fmt.Errorf("unpacking %s: %w", describe(a), err)
	}
	return nil
}

func unpack(a manifest.Artifact, path, dir string) error {
	address, err := url.Parse(a.URL)
	if err != nil {
		return errBadURL
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if a.URL == "" || isArchive(address.Path) {
		return readArchive(file, func(h *tar.Header, content io.Reader) error { return extract(root, h, content) })
	}
	name := filepath.Base(address.Path)
	if name == "." || !filepath.IsLocal(name) {
		return errors.New("the URL does not end in a file's name")
	}
	return extract(root, &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o755}, file)
}

// readArchive calls visit with each entry of a tar.gz, once it has found the
// entry fit to extract.
func readArchive(r io.Reader, visit func(*tar.Header, io.Reader) error) error {
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return unreadable(err)
	}
	archive := tar.NewReader(zipped)
	room := int64(maxUnpacked)
	for range maxEntries + 1 {
		h, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			// Gzip checks its CRC only at its own end, which comes after tar's.
			if _, err := io.Copy(io.Discard, io.LimitReader(zipped, maxUnpacked)); err != nil {
				return unreadable(err)
			}
			return nil
		case err != nil:
			return unreadable(err)
		case h.Typeflag == tar.TypeXGlobalHeader: // git archive writes one.
			continue
		case h.Size > room:
			return errUnpackedSize
		}
		room -= max(h.Size, 0)
		if err = check(h); err == nil {
			err = visit(h, archive)
		}
		if err != nil {
			return fmt.Errorf("%.200q: %w", h.Name, err)
		}
	}
	return errTooManyEntries
}

func unreadable(err error) error { return fmt.Errorf("not a readable tar.gz: %w", err) }

func check(h *tar.Header) error {
	if !filepath.IsLocal(h.Name) || h.Typeflag == tar.TypeLink && !filepath.IsLocal(h.Linkname) {
		return errors.New("it leads outside the artifact's folder")
	}
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeDir, tar.TypeSymlink, tar.TypeLink:
		return nil
	}
	return errors.New("it is not a file, a folder or a link")
}

func extract(root *os.Root, h *tar.Header, content io.Reader) error {
	name := filepath.Clean(h.Name)
	if h.Typeflag == tar.TypeDir {
		return root.MkdirAll(name, 0o755)
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	// As with tar, a later entry replaces an earlier one and does not write through it.
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch h.Typeflag {
	case tar.TypeSymlink:
		return root.Symlink(h.Linkname, name)
	case tar.TypeLink:
		return root.Link(h.Linkname, name)
	}
	// No setuid bit survives, and only the owner may write.
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(h.Mode&0o755|0o600))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
