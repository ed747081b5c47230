package apiclient

import (
	"context"
	"encoding/json"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/operator/rest"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// Rehearse is [client.Client.Rehearse].
func (c *Client) Rehearse(ctx context.Context, m *manifest.Manifest, asked protocol.Rehearse) (client.Trail, error) {
	text, err := json.Marshal(m)
	if err != nil {
		return client.Trail{}, err
	}
	return c.beginOnce(ctx, m.App, asked.TraceParent, func() request {
		return post("/v1/rehearsals", rest.RehearseRequest{Manifest: text, RehearsalOptions: asked.RehearsalOptions})
	})
}
