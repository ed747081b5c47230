package client

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/planning/placement"
	"github.com/drover-fleet/drover/internal/protocol"
)

// maxLookups is how many images a plan looks up at once.
const maxLookups = 16

// lookUp returns each image's present digest, and a warning for each that its host
// could not resolve.
func (c Client) lookUp(ctx context.Context, lookups []placement.Lookup) (digests map[string]string, warnings []string) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	replies, errs := make([]protocol.ResolveReply, len(lookups)), make([]error, len(lookups))
	var group errgroup.Group
	group.SetLimit(maxLookups)
	for n, lookup := range lookups {
		group.Go(func() error {
			replies[n], errs[n] = bus.Call[protocol.ResolveReply](ctx, c.NATS, bus.SubjectResolve(lookup.Host), protocol.ResolveRequest{Spec: lookup.Spec})
			return nil
		})
	}
	_ = group.Wait() // Each lookup has an error of its own.
	digests = map[string]string{}
	for n, lookup := range lookups {
		if digests[lookup.Spec.Image] = replies[n].Digest; errs[n] != nil {
			warnings = append(warnings, fmt.Sprintf("%s could not look up %s: %v", lookup.Host, lookup.Spec.Image, errs[n]))
		}
	}
	return digests, warnings
}
