package apiclient

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/internal/storage/report"
)

// BundleOf is [client.Client.BundleOf].
func (c *Client) BundleOf(ctx context.Context, r *report.Report, digest string) ([]byte, error) {
	body, err := c.open(ctx, get("/v1/releases/"+segment(r.Release)+"/bundles/"+segment(digest), nil))
	if err != nil {
		return nil, err
	}
	defer body.Close()
	archive, err := io.ReadAll(io.LimitReader(body, 2*artifact.MaxBundle))
	if got := fmt.Sprintf("%x", sha256.Sum256(archive)); err == nil && got != digest {
		return nil, fmt.Errorf("the bundle sha256:%s arrived with the checksum %s", digest, got)
	}
	return archive, err
}
