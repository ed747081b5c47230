package cli

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/disk"
)

const routePort = "6222"

const clusterConf = `# Written by "drover init". It holds the password by which the servers know each other.
server_name: %[1]s
port: %[2]d
jetstream {
  store_dir: %[3]q
  sync_interval: always
}
# A client or a server that hangs takes its share of requests until it is dropped.
ping_interval: "5s"
cluster {
  name: drover
  listen: %[4]q
  ping_interval: "2s"
  authorization {user: route, password: %[5]q}
  routes: [%[6]s]
}
include accounts.conf
`

// checkCluster fills in the routes of a cluster that names none.
func (f *initFlags) checkCluster() error {
	switch servers := len(f.natsAddrs); {
	case servers == 1 && len(f.routeAddrs) == 0:
		return nil
	case servers < bus.Replicas:
		return fmt.Errorf("--nats-addr: give one server, or at least %d for a cluster, since fewer cannot outlast the loss of one", bus.Replicas)
	case len(f.routeAddrs) == 0:
		for _, addr := range f.natsAddrs {
			host, _, err := splitAddr("nats", addr)
			if err != nil {
				return err
			}
			f.routeAddrs = append(f.routeAddrs, net.JoinHostPort(host, routePort))
		}
	case len(f.routeAddrs) != servers:
		return errors.New("--route-addr: give one address for each of --nats-addr, in the same order")
	}
	for n, addr := range f.routeAddrs {
		if _, _, err := splitAddr("route", addr); err != nil {
			return err
		}
		switch {
		case slices.Contains(f.natsAddrs[:n], f.natsAddrs[n]):
			return fmt.Errorf("--nats-addr: %.80q is given twice; give each server its own", f.natsAddrs[n])
		case slices.Contains(f.routeAddrs[:n], addr):
			return fmt.Errorf("two servers would listen at %.80q; give each its own with --route-addr", addr)
		case slices.Contains(f.natsAddrs, addr):
			return fmt.Errorf("%.80q would take both clients and routes; choose another port with --route-addr", addr)
		}
	}
	return nil
}

// initCluster writes each server's configuration.
func (p *program) initCluster(folder string, ports []int, flags initFlags) error {
	password, err := disk.RandomWord(filepath.Join(p.dataDir(), "route-password"))
	if err != nil {
		return err
	}
	for n, port := range ports {
		var routes []string
		for _, other := range slices.Delete(slices.Clone(flags.routeAddrs), n, n+1) {
			routes = append(routes, fmt.Sprintf("%q", "nats://route:"+password+"@"+other))
		}
		name := fmt.Sprint("nats-", n+1)
		text := fmt.Sprintf(clusterConf, name, port, filepath.Join(flags.natsStore, name), flags.routeAddrs[n], password, strings.Join(routes, ", "))
		if err := renameio.WriteFile(filepath.Join(folder, name+".conf"), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}
