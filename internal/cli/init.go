package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/credentials"
	"github.com/drover-fleet/drover/internal/identity"
	"github.com/drover-fleet/drover/internal/natsd"
)

const natsConf = `# Written by "drover init". It holds no secret.
port: %d
jetstream {
  store_dir: %q
  sync_interval: always
}
include accounts.conf
`

const redisConf = `# Written by "drover init". It holds no secret.
port %d
user default on #%x ~* &* +@all
`

type initFlags struct{ natsAddr, natsStore, redisAddr string }

func (p *program) initCommand() *cobra.Command {
	var flags initFlags
	command := &cobra.Command{
		Use: "init FOLDER", Short: "Write the configuration and passwords for a separate NATS and Redis",
		Long: `Init writes nats.conf, accounts.conf and, with --redis-addr, redis.conf to
FOLDER. They hold no secret. The passwords go to the data folder, with the env
file by which "drover serve" and the other commands find the fleet.

Running it again keeps the passwords.`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return failure(p.initFleet(args[0], flags)) },
	}
	set := command.Flags()
	set.StringVar(&flags.natsAddr, "nats-addr", "127.0.0.1:4222", "where the services reach NATS")
	set.StringVar(&flags.natsStore, "nats-store", "/data", "the `FOLDER` where NATS keeps its streams")
	set.StringVar(&flags.redisAddr, "redis-addr", "", "where the services reach Redis")
	return command
}

func (p *program) initFleet(folder string, flags initFlags) error {
	if err := errors.Join(os.MkdirAll(folder, 0o755), os.MkdirAll(p.dataDir(), 0o711)); err != nil {
		return err
	}
	natsURL, port, err := p.provide("nats", credentials.ControlUser, flags.natsAddr)
	if err != nil {
		return err
	}
	password, _ := natsURL.User.Password()
	accounts, err := natsd.Accounts(password)
	if err != nil {
		return err
	}
	settings := map[string]string{"DROVER_NATS": natsURL.String()}
	configs := map[string]string{"accounts.conf": accounts, "nats.conf": fmt.Sprintf(natsConf, port, flags.natsStore)}
	if flags.redisAddr != "" {
		redisURL, port, err := p.provide("redis", "default", flags.redisAddr)
		if err != nil {
			return err
		}
		password, _ := redisURL.User.Password()
		settings["DROVER_REDIS"] = redisURL.String()
		configs["redis.conf"] = fmt.Sprintf(redisConf, port, sha256.Sum256([]byte(password)))
	}
	for name, text := range configs {
		if err := renameio.WriteFile(filepath.Join(folder, name), []byte(text), 0o644, renameio.IgnoreUmask()); err != nil {
			return err
		}
	}
	if err := writeEnv(p.envFile(), settings); err != nil {
		return err
	}
	p.print(fmt.Sprintf("The settings are in %s. Start NATS with `nats-server -c %s`.", p.envFile(), filepath.Join(folder, "nats.conf")))
	return nil
}

// provide returns the URL and port of a server, whose password is made once.
func (p *program) provide(server, user, addr string) (*url.URL, int, error) {
	var port int
	host, portText, err := net.SplitHostPort(addr)
	if err == nil {
		port, err = net.LookupPort("tcp", portText)
	}
	if err != nil || host == "" || port == 0 {
		return nil, 0, badUsage(fmt.Errorf("--%s-addr %.80q: write HOST:PORT", server, addr))
	}
	password, err := identity.Keep(filepath.Join(p.dataDir(), server+"-password"))
	return &url.URL{Scheme: server, User: url.UserPassword(user, password), Host: addr}, port, err
}
