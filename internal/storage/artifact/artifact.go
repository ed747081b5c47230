// Package artifact takes the files that an instance starts in from a publisher
// to the hosts: it packs, stores, fetches and unpacks them. A stored object is
// named by its SHA-256, so storing one twice is harmless.
package artifact

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
)

// The limits on an artifact. The last two stop a small archive that unpacks to
// fill a disk.
const (
	maxSize     = 4 << 30
	maxUnpacked = 16 << 30
	maxEntries  = 1_000_000
)

var (
	// ErrMissing means that the fleet holds no object with the digest.
	ErrMissing = errors.New("it is not in the fleet's store: it was never uploaded, or has been swept")
	// ErrTooLarge is wrapped by an error that names the limit.
	ErrTooLarge = errors.New("too large")

	errOversize = fmt.Errorf("%w: the limit for an artifact is %d GiB", ErrTooLarge, maxSize>>30)
)

// isArchive reports whether a file's name says that it is a tar.gz.
func isArchive(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, ".tar.gz") || strings.HasSuffix(name, ".tgz")
}

// A meter measures and hashes what is written to it, up to the size limit.
type meter struct {
	size int64
	hash hash.Hash
}

func newMeter() *meter { return &meter{hash: sha256.New()} }

func (m *meter) Write(p []byte) (int, error) {
	if m.size += int64(len(p)); m.size > maxSize {
		return 0, errOversize
	}
	return m.hash.Write(p)
}

func (m *meter) digest() string { return hex.EncodeToString(m.hash.Sum(nil)) }

func (m *meter) verify(digest string) error {
	if got := m.digest(); !strings.EqualFold(got, digest) {
		return fmt.Errorf("wrong checksum: expected SHA-256 %.64s, got %s", digest, got)
	}
	return nil
}

// A verifier reads content that ends in an error unless it has the digest.
type verifier struct {
	content io.Reader
	digest  string
	seen    *meter
}

func (v verifier) Read(p []byte) (int, error) {
	n, err := io.TeeReader(v.content, v.seen).Read(p)
	if err == io.EOF {
		if err := v.seen.verify(v.digest); err != nil {
			return n, fmt.Errorf("it changed after it was packed: %w", err)
		}
	}
	return n, err
}
