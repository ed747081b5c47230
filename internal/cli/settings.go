package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/auth/credentials"
	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/daemon"
	"github.com/drover-fleet/drover/internal/disk/envfile"
	"github.com/drover-fleet/drover/internal/operator/client"
)

// dataDir returns the data folder.
func (p *program) dataDir() string { return cmp.Or(p.dir, os.Getenv("DROVER_DIR"), ".drover") }

func (p *program) envFile() string { return daemon.EnvFile(p.dataDir()) }

// setting returns the flag's value, or else the variable's, or else the env file's.
func (p *program) setting(flag, variable string) (string, error) {
	if value := cmp.Or(flag, os.Getenv(variable)); value != "" {
		return value, nil
	}
	return p.fileSetting(variable)
}

func (p *program) fileSetting(variable string) (string, error) {
	if file := os.Getenv("DROVER_ENV_FILE"); file != "" {
		return envfile.Read(file, variable)
	}
	value, err := envfile.Read(p.envFile(), variable)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return value, err
}

func (p *program) natsURL() (string, error) {
	url, err := p.setting(p.nats, "DROVER_NATS")
	if err == nil && url == "" {
		err = fmt.Errorf("no fleet found: there is no --nats, DROVER_NATS or %s; start one with `drover up`", p.envFile())
	}
	return url, err
}

// connect dials the fleet.
func (p *program) connect() (client.Client, error) {
	if p.overHTTP() {
		// The env file's NATS may be another fleet's.
		return client.Client{}, badUsage(errors.New("this command does not work over the HTTP API; give --nats or DROVER_NATS"))
	}
	url, err := p.natsURL()
	if err != nil {
		return client.Client{}, err
	}
	options, err := p.natsOptions()
	if err != nil {
		return client.Client{}, err
	}
	conn, err := bus.Connect(url, "cli", options...)
	if errors.Is(err, nats.ErrAuthorization) {
		return client.Client{}, fmt.Errorf("NATS at %s refuses these credentials (%w)", bus.WithoutCredentials(url), err)
	}
	if err != nil {
		return client.Client{}, fmt.Errorf("NATS at %s cannot be reached (%s); start it, or everything with `drover up`",
			bus.WithoutCredentials(url), bus.WithoutCredentials(err.Error()))
	}
	// NATS would let the command wait out its timeouts instead.
	if user := bus.Login(url).Username(); credentials.Limited(user) {
		conn.Close()
		return client.Client{}, failure(fmt.Errorf("the credentials of %s do not reach this command", user))
	}
	go conn.Roam(context.Background(), slog.New(slog.DiscardHandler))
	return client.Client{Conn: conn}, nil
}

// online makes the body of a command that needs the fleet.
func (p *program) online(run func(ctx context.Context, c client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		c, err := p.connect()
		if err != nil {
			return fleetError(err)
		}
		defer c.Close()
		return fleetError(run(command.Context(), c, args))
	}
}
