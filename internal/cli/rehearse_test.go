package cli

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A stalled is a fleet that takes a rehearsal, and never ends one.
type stalled struct{ remote }

func (stalled) Services(context.Context) ([]client.Service, error) { return nil, nil }

func (stalled) Rehearse(context.Context, *manifest.Manifest, protocol.Rehearse) (client.Trail, error) {
	return client.Trail{Release: "r-1"}, nil
}

func (stalled) Follow(ctx context.Context, _ client.Trail, _ client.Follower) (*report.Report, error) {
	<-ctx.Done()
	return &report.Report{}, context.Cause(ctx)
}

func TestOnlyTheTimeoutOfRehearseEndsWhatIsFollowed(t *testing.T) {
	t.Parallel()
	p, follow := program{stdout: io.Discard, stderr: io.Discard}, followFlags{timeout: time.Millisecond}
	flags := rehearseFlags{follow: follow}
	flags.files = []string{"drover.yaml"}
	err := p.rehearse(t.Context(), stalled{}, &packedManifest{}, &flags)
	if err == nil || !strings.Contains(err.Error(), "ran out; the fleet ends the rehearsal") {
		t.Errorf("rehearse: %v", err)
	}

	ctx, cancel := follow.bound(t.Context())
	defer cancel()
	err = p.follow(ctx, stalled{}, client.Trail{Release: "r-1"}, &follow)
	if err == nil || !strings.Contains(err.Error(), "ran out; the release goes on") {
		t.Errorf("wait: %v", err)
	}
}
