package client

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// checkRepeat refuses e unless it asks for the same as the first event with its id.
func (c Client) checkRepeat(ctx context.Context, state *fleet.State, first Trail, e events.Event) error {
	want, err := c.firstFingerprint(ctx, state, first)
	if err != nil {
		return err
	}
	got, err := c.fingerprint(ctx, AppOf(e), e)
	if err == nil && (first.App != AppOf(e) || want != "" && want != got) {
		return planning.ReusedID(e)
	}
	return err
}

// firstFingerprint returns the fingerprint of the event that began a trail. The
// planner has stored none if it has yet to read the event, or read it before there were
// fingerprints. It is then worked out from the event, and is "" if that has expired.
func (c Client) firstFingerprint(ctx context.Context, state *fleet.State, trail Trail) (string, error) {
	if r := state.Release(trail.Release); r != nil && r.Fingerprint != "" {
		return r.Fingerprint, nil
	}
	stream, err := c.JetStream.Stream(ctx, events.Stream)
	if err != nil {
		return "", err
	}
	msg, err := stream.GetMsg(ctx, max(trail.After, 1))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	if e, err := events.Decode(msg.Header, msg.Data); err == nil && events.ReleaseID(e.Source, e.ID) == trail.Release {
		return c.fingerprint(ctx, trail.App, e)
	}
	return "", nil // The stream has been made anew.
}

// fingerprint returns what the planner would store for an event.
func (c Client) fingerprint(ctx context.Context, app string, e events.Event) (string, error) {
	data, _ := events.As[events.ManifestChanged](e) // Data of another shape holds no manifest, and matches none.
	text, err := c.ManifestText(ctx, data)
	if err != nil && !protocol.Refused(err) && !errors.Is(err, artifact.ErrTooLarge) {
		return "", err
	}
	m, _ := manifest.Parse(nil, manifest.File{Data: text}) // An invalid manifest has a fingerprint too.
	return planning.Fingerprint(app, data, m), nil
}
