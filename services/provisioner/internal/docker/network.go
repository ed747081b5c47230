package docker

import (
	"context"
	"fmt"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
)

// labelLeases marks somebody else's network on which the fleet's Redis is. Its value is
// the address of the host that is to use it, since fleets may share an engine.
const labelLeases = "drover.leases"

// joinRedis connects a container to the network that has [labelLeases], if there is one.
func (d *Driver) joinRedis(ctx context.Context, containerID string) error {
	marked := client.Filters{}.Add("label", labelLeases+"="+d.config.Address)
	list, err := d.engine.NetworkList(ctx, client.NetworkListOptions{Filters: marked})
	for _, network := range list.Items {
		if _, err := d.engine.NetworkConnect(ctx, network.ID, client.NetworkConnectOptions{Container: containerID}); err != nil {
			return err
		}
	}
	return err
}

// joinNetwork makes the app's network on this host, unless it is there.
func (in *instance) joinNetwork(ctx context.Context, app string) error {
	in.networking.Lock()
	defer in.networking.Unlock()
	if err := in.update(func(r *record) { r.App = app }); err != nil {
		return err
	}
	id, err := in.network(ctx, app)
	if err == nil && id == "" {
		_, err = in.engine.NetworkCreate(ctx, in.name(app), client.NetworkCreateOptions{Driver: "bridge", Labels: in.labels(app)})
	}
	if err != nil {
		return fmt.Errorf("making the network of app %s: %w", app, err)
	}
	return nil
}

// leaveNetwork removes the network when its last member leaves, because an engine
// has addresses for only about thirty.
func (in *instance) leaveNetwork(ctx context.Context) error {
	in.networking.Lock()
	defer in.networking.Unlock()
	app := in.record().App
	if app == "" {
		return nil
	}
	if !in.anyInstance(func(other *instance) bool { return other != in && other.record().App == app }) {
		id, err := in.network(ctx, app)
		if id != "" {
			_, err = in.engine.NetworkRemove(ctx, id, client.NetworkRemoveOptions{})
		}
		// The engine forbids it while someone else's container is attached.
		if unlessGone(err) != nil && !errdefs.IsPermissionDenied(err) {
			return err
		}
	}
	return in.update(func(r *record) { r.App = "" })
}

// network returns the id of this host's network for an app, or "".
func (d *Driver) network(ctx context.Context, app string) (string, error) {
	ours := client.Filters{}.Add("label", labelOwner+"="+d.owner)
	list, err := d.engine.NetworkList(ctx, client.NetworkListOptions{Filters: ours})
	for _, network := range list.Items {
		if network.Name == d.name(app) {
			return network.ID, nil
		}
	}
	return "", err
}
