package client

import (
	"context"
	"errors"
	"slices"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/internal/storage/report"
)

// Bundle returns a tar.gz of scripts and variables that a release's report refers to.
func (c Client) Bundle(ctx context.Context, release, digest string) ([]byte, error) {
	trail, err := c.Find(ctx, release)
	if err != nil {
		return nil, err
	}
	r, err := c.Report(ctx, trail)
	if err != nil {
		return nil, err
	}
	return c.BundleOf(ctx, r, digest)
}

// BundleOf is [Client.Bundle] for a report that has been read already.
func (c Client) BundleOf(ctx context.Context, r *report.Report, digest string) ([]byte, error) {
	if !slices.ContainsFunc(r.Bundles(), func(b report.Bundle) bool { return b.SHA256 == digest }) {
		return nil, protocol.Invalid.Errorf("the report of %s refers to no bundle %.80q", r.Release, digest)
	}
	archive, err := artifact.GetBytes(ctx, c.JetStream, digest, 2*artifact.MaxBundle)
	if errors.Is(err, artifact.ErrMissing) || errors.Is(err, artifact.ErrTooLarge) {
		return nil, protocol.Conflict.Wrap(err)
	}
	return archive, err
}
