package apiclient

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"

	"github.com/drover-fleet/drover/internal/auth/token"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/operator/rest"
	"github.com/drover-fleet/drover/internal/operator/steering"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// Plan is [client.Client.Plan].
func (c *Client) Plan(ctx context.Context, m *manifest.Manifest, scope fleet.Scope) (planning.Plan, error) {
	text, err := json.Marshal(m)
	if err != nil {
		return planning.Plan{}, err
	}
	return fetch[planning.Plan](ctx, c, post("/v1/plan", rest.PlanRequest{Manifest: text, Only: scope.Only, Hosts: scope.Hosts}))
}

// Upload is [client.Client.Upload].
func (c *Client) Upload(ctx context.Context, packed *artifact.Packed) error {
	path := "/v1/artifacts/" + packed.SHA256
	return c.retry(ctx, func() error {
		err := c.send(ctx, request{method: http.MethodHead, path: path})
		if !protocol.Refused(err) {
			return err
		}
		// Usually the artifact is missing. For any other refusal, the PUT gets the reason, which a HEAD cannot.
		header := http.Header{"Content-Type": {rest.Bytes}, "Expect": {"100-continue"}}
		return c.send(ctx, request{method: http.MethodPut, path: path, header: header, body: packed.Content(), size: packed.Size})
	})
}

// Submit is [client.Client.Submit].
func (c *Client) Submit(ctx context.Context, e events.Event) (client.Trail, error) {
	return c.begin(ctx, e.Scope, func() request {
		r := post("/v1/events", e)
		r.header.Set("Content-Type", rest.CloudEvent)
		return r
	})
}

// Begin is [client.Client.Begin].
func (c *Client) Begin(ctx context.Context, command protocol.Command) (client.Trail, error) {
	return c.beginOnce(ctx, command.App, command.TraceParent, func() request {
		return postCommand(command, steering.Definition.Path)
	})
}

// beginOnce gives every attempt one idempotency key, so that they begin one release.
func (c *Client) beginOnce(ctx context.Context, app, traceParent string, build func() request) (client.Trail, error) {
	key := rand.Text()
	return c.begin(ctx, app, func() request {
		r := build()
		r.header.Set(rest.IdempotencyKey, key)
		if traceParent != "" {
			r.header.Set(rest.TraceParent, traceParent)
		}
		return r
	})
}

func (c *Client) begin(ctx context.Context, app string, build func() request) (client.Trail, error) {
	var accepted rest.Accepted
	err := c.retry(ctx, func() (err error) {
		accepted, err = fetch[rest.Accepted](ctx, c, build())
		return err
	})
	if err != nil {
		return client.Trail{}, err
	}
	trail, err := c.Find(ctx, accepted.Release)
	if err != nil && !protocol.Refused(err) {
		// The release has begun, and its events can be found from the stream's start.
		return client.Trail{Release: accepted.Release, App: app}, nil
	}
	// Even a release that is over by now has its progress to show.
	trail.Written = false
	return trail, err
}

// Command is [client.Client.Command].
func (c *Client) Command(ctx context.Context, command protocol.Command) error {
	return c.send(ctx, postCommand(command, steering.Definition.Path))
}

// Preview is [client.Client.Preview].
func (c *Client) Preview(ctx context.Context, command protocol.Command) (planning.Plan, error) {
	return fetch[planning.Plan](ctx, c, postCommand(command, steering.Definition.PreviewPath))
}

// postCommand returns the request for a command that has a route.
func postCommand(command protocol.Command, path func(steering.Definition, string) string) request {
	d, _ := steering.Lookup(command.Verb)
	return post(path(d, segment(*d.Target.Field(&command))), d.Body(command))
}

// CreateToken is [client.Client.CreateToken].
func (c *Client) CreateToken(ctx context.Context, grant token.Grant) (token.Issued, error) {
	return fetch[token.Issued](ctx, c, post("/v1/tokens", grant))
}

// Tokens is [client.Client.Tokens].
func (c *Client) Tokens(ctx context.Context) ([]token.Token, error) {
	return fetch[[]token.Token](ctx, c, get("/v1/tokens", nil))
}

// RevokeToken is [client.Client.RevokeToken].
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	return c.send(ctx, request{method: http.MethodDelete, path: "/v1/tokens/" + segment(name)})
}
