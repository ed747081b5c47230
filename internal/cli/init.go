package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/auth/credentials"
	"github.com/drover-fleet/drover/internal/daemon/natsd"
	"github.com/drover-fleet/drover/internal/disk"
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

type initFlags struct {
	natsAddrs, routeAddrs []string
	natsStore, redisAddr  string
}

func (p *program) initCommand() *cobra.Command {
	var flags initFlags
	command := &cobra.Command{
		Use: "init FOLDER", Short: "Write the configuration and passwords for a separate NATS and Redis",
		Long: `Init writes nats.conf, accounts.conf and, with --redis-addr, redis.conf to
FOLDER. They hold no secret. The passwords go to the data folder, with the env
file by which "drover serve" and the other commands find the fleet.

With three or more addresses in --nats-addr, it writes nats-1.conf and so on in
place of nats.conf, one for each server of a cluster. Those hold the password by
which the servers know each other.

Running it again keeps the passwords.`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return failure(p.initFleet(args[0], flags)) },
	}
	set := command.Flags()
	set.StringSliceVar(&flags.natsAddrs, "nats-addr", []string{"127.0.0.1:4222"}, "where the services reach NATS, or each server of a cluster")
	set.StringSliceVar(&flags.routeAddrs, "route-addr", nil, "where each server of a cluster listens for the others (default: its host, at port "+routePort+")")
	set.StringVar(&flags.natsStore, "nats-store", "/data", "the `FOLDER` where NATS keeps its streams")
	set.StringVar(&flags.redisAddr, "redis-addr", "", "where the services reach Redis")
	return command
}

func (p *program) initFleet(folder string, flags initFlags) error {
	if err := flags.checkCluster(); err != nil {
		return badUsage(err)
	}
	if err := errors.Join(os.MkdirAll(folder, 0o755), os.MkdirAll(p.dataDir(), 0o711)); err != nil {
		return err
	}
	var (
		urls     []string
		ports    []int
		password string
	)
	for _, addr := range flags.natsAddrs {
		natsURL, port, err := p.provide("nats", credentials.ControlUser, addr)
		if err != nil {
			return err
		}
		password, _ = natsURL.User.Password()
		urls, ports = append(urls, natsURL.String()), append(ports, port)
	}
	accounts, err := natsd.Accounts(password)
	if err != nil {
		return err
	}
	settings := map[string]string{"DROVER_NATS": strings.Join(urls, ",")}
	configs := map[string]string{"accounts.conf": accounts}
	advice := fmt.Sprintf("Start NATS with `nats-server -c %s`.", filepath.Join(folder, "nats.conf"))
	if len(ports) == 1 {
		configs["nats.conf"] = fmt.Sprintf(natsConf, ports[0], flags.natsStore)
	} else {
		if err := p.initCluster(folder, ports, flags); err != nil {
			return err
		}
		advice = "Copy accounts.conf and its own nats-N.conf to each server, and start it with `nats-server -c nats-N.conf`."
	}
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
	p.print(fmt.Sprintf("The settings are in %s. %s", p.envFile(), advice))
	return nil
}

// provide returns the URL and port of a server, whose password is made once.
func (p *program) provide(server, user, addr string) (*url.URL, int, error) {
	_, port, err := splitAddr(server, addr)
	if err != nil {
		return nil, 0, badUsage(err)
	}
	password, err := disk.RandomWord(filepath.Join(p.dataDir(), server+"-password"))
	return &url.URL{Scheme: server, User: url.UserPassword(user, password), Host: addr}, port, err
}

// splitAddr reads the value of the flag --KIND-addr.
func splitAddr(kind, addr string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(addr)
	if err == nil {
		port, err = net.LookupPort("tcp", portText)
	}
	if err != nil || host == "" || port == 0 {
		return "", 0, fmt.Errorf("--%s-addr %.80q: write HOST:PORT", kind, addr)
	}
	return host, port, nil
}
