package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/auth/token"
	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/operator/apiclient"
	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A remote is a fleet, over NATS or over HTTP. [client.Client] says what each
// method does.
type remote interface {
	Plan(context.Context, *manifest.Manifest, fleet.Scope) (planning.Plan, error)
	Upload(context.Context, *artifact.Packed) error
	Submit(context.Context, events.Event) (client.Trail, error)
	Begin(context.Context, protocol.Command) (client.Trail, error)
	Rehearse(context.Context, *manifest.Manifest, protocol.Rehearse) (client.Trail, error)
	Command(context.Context, protocol.Command) error
	Preview(context.Context, protocol.Command) (planning.Plan, error)

	Find(ctx context.Context, release string) (client.Trail, error)
	Follow(context.Context, client.Trail, client.Follower) (*report.Report, error)
	Report(context.Context, client.Trail) (*report.Report, error)
	BundleOf(ctx context.Context, r *report.Report, digest string) ([]byte, error)
	AwaitDrainage(ctx context.Context, host, owner string, progress func(client.Drainage)) (client.Drainage, error)

	Status(ctx context.Context, app string) (client.Status, error)
	Services(context.Context) ([]client.Service, error)
	Releases(ctx context.Context, app string) ([]client.Release, error)
	Logs(context.Context, client.LogQuery, func(client.LogPage) error) error
	Subscribe(context.Context, client.Filter, func(events.Event) error) error

	CreateToken(context.Context, token.Grant) (token.Issued, error)
	Tokens(context.Context) ([]token.Token, error)
	RevokeToken(ctx context.Context, name string) error

	Close()
}

// specificity ranks where a setting comes from: a flag, a variable, or at most
// the env file.
func specificity(flag, variable string) int {
	switch {
	case flag != "":
		return 2
	case os.Getenv(variable) != "":
		return 1
	}
	return 0
}

// overHTTP reports whether the API is named more specifically than NATS. A token
// counts as naming it, or --token would be passed over for NATS's full rights.
func (p *program) overHTTP() bool {
	api := max(specificity(p.api, "DROVER_API"), specificity(p.token, "DROVER_TOKEN"))
	if nats := specificity(p.nats, "DROVER_NATS"); api+nats > 0 {
		return api > nats
	}
	// An env file that cannot be read is reported by whoever reads it next.
	natsURL, _ := p.setting("", "DROVER_NATS")
	apiURL, _ := p.setting("", "DROVER_API")
	return natsURL == "" && apiURL != ""
}

// dial reaches the fleet in the way that the settings ask for.
func (p *program) dial() (remote, error) {
	if !p.overHTTP() {
		c, err := p.connect()
		c.Cache = &client.Cache{}
		return c, err
	}
	address, err := p.setting(p.api, "DROVER_API")
	if err != nil {
		return nil, err
	}
	if address == "" {
		return nil, errors.New("no fleet found: there is a token, and no --api or DROVER_API")
	}
	secret, err := p.setting(p.token, "DROVER_TOKEN")
	if own, _ := p.fileSetting("DROVER_API"); specificity(p.token, "DROVER_TOKEN") == 0 && own != address {
		secret = "" // The env file's token goes only to the env file's server.
	}
	if err == nil && secret == "" {
		err = fmt.Errorf("the API at %s needs --token or DROVER_TOKEN; `drover token create` makes one", bus.WithoutCredentials(address))
	}
	if err != nil {
		return nil, err
	}
	c, err := apiclient.New(address, secret)
	return c, badUsage(err)
}

// remotely makes the body of a command that works over NATS and over HTTP.
func (p *program) remotely(run func(ctx context.Context, c remote, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		c, err := p.dial()
		if err != nil {
			return fleetError(err)
		}
		defer c.Close()
		return fleetError(run(command.Context(), c, args))
	}
}
