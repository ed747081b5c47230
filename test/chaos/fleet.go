// Package chaos runs a highly available fleet under live work, does it harm, and
// checks that nothing was lost.
//
// It judges by witnesses that owe nothing to Drover: the clients of the gateways,
// the puppets' journal and locks, the process table and Redis's keys.
package chaos

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/test/rig"
)

// A Role is a kind of part.
type Role string

// The roles. Only the first five have a [Part].
const (
	NATS     Role = "nats"
	Redis    Role = "redis"
	Planner  Role = "planner" // with a reporter and an access service
	Gateway  Role = "gateway"
	Host     Role = "host" // its provisioner and health checker
	Instance Role = "instance"
	Disk     Role = "disk"  // of the first host and the first gateway
	Store    Role = "store" // the planner's state in NATS
)

// A Size says how many of each part a fleet has, beside its one Redis.
type Size struct{ Servers, Planners, Gateways, Hosts int }

// A Part is a program that can be killed and started again.
type Part struct {
	Name string
	*rig.Process
	start func() *rig.Process
	// ready is what it prints once it can do its job.
	ready string
	// gate cuts it off from NATS and Redis, or a NATS server from the others.
	gate *gate
}

// Start starts a part that was killed, and does not wait.
func (p *Part) Start() { p.Process = p.start() }

// A Fleet has each part in a process of its own, as `drover init` sets them up.
type Fleet struct {
	*rig.Fleet
	Parts map[Role][]*Part
	// Client reaches NATS through no gate.
	Client client.Client

	t testing.TB
	// ip is a loopback address that is this fleet's alone, so that a part can have
	// its port back after a restart.
	ip      string
	ports   int
	disk    string
	traffic []*traffic
	kills   kills
}

// Start returns once every part is ready.
func Start(t testing.TB, size Size, plannerFlags ...string) *Fleet {
	t.Helper()
	f := &Fleet{Fleet: rig.New(t), Parts: map[Role][]*Part{}, t: t, ip: fmt.Sprintf("127.%d.%d.2", 1+rand.N(254), rand.N(256))}
	t.Cleanup(f.keepLogs)
	f.disk = f.MountDisk()

	f.startServers(size.Servers)
	for range size.Planners {
		f.add(Planner, func(_ string, g *gate) []string {
			return append([]string{
				"planner", "reporter", "--nats", f.through(g, f.Setting("DROVER_NATS")), "--redis", f.through(g, f.Setting("DROVER_REDIS")),
			}, plannerFlags...)
		})
	}
	f.awaitReady(Planner)
	for range size.Gateways {
		address := f.address()
		f.traffic = append(f.traffic, &traffic{url: "http://" + address, kills: &f.kills})
		f.add(Gateway, func(name string, g *gate) []string {
			return []string{"gateway", "--name", name, "--addr", address, "--dir", f.folder(name), "--nats", f.through(g, f.Setting("DROVER_NATS"))}
		})
	}
	for range size.Hosts {
		f.add(Host, func(name string, g *gate) []string {
			issued := rig.JSON[struct{ NATS string }](f.Run(0, "host", "add", name, "--json"))
			return []string{
				"provisioner", "healthcheck", "--host", name, "--advertise", f.ip, "--dir", f.folder(name), "--min-free-disk", "1MiB",
				"--nats", f.through(g, issued.NATS), "--redis", f.Setting("DROVER_REDIS"),
			}
		})
	}
	f.awaitReady(Gateway, Host)
	conn, err := bus.Connect(f.Setting("DROVER_NATS"), "test")
	rig.Check(t, err)
	t.Cleanup(conn.Close)
	f.Client = client.Client{Conn: conn}
	return f
}

// startServers starts Redis and NATS.
func (f *Fleet) startServers(servers int) {
	var addresses, routes []string
	var gates []*gate
	for range servers {
		addresses, routes, gates = append(addresses, f.address()), append(routes, f.address()), append(gates, new(gate))
	}
	init := []string{"init", "conf", "--redis-addr", f.address(), "--nats-store", "store", "--nats-addr", strings.Join(addresses, ",")}
	if servers > 1 {
		init = append(init, "--route-addr", strings.Join(routes, ","))
	}
	f.Run(0, init...)
	f.run(Redis, "Ready to accept", new(gate), rig.Need(f.t, "redis-server"), "conf/redis.conf", "--bind", f.ip, "--save", "")
	if servers == 1 {
		f.run(NATS, "Server is ready", nil, rig.Program("nats-server"), "-c", "conf/nats.conf", "-a", f.ip)
	}
	// Servers tell each other, and clients, of ways that would pass the gates by.
	wall := new(gate)
	wall.shut()
	for n := 0; servers > 1 && n < servers; n++ {
		file := fmt.Sprintf("conf/nats-%d.conf", n+1)
		conf := f.Read(file)
		for other, route := range routes {
			conf = strings.ReplaceAll(conf, "@"+route, "@"+f.line(route, gates[n], gates[other]))
		}
		f.Write(file, conf)
		f.run(NATS, "Server is ready", gates[n], rig.Program("nats-server"), "-c", file, "-a", f.ip, "--no_advertise", "--cluster_advertise", f.line(routes[n], wall))
	}
	f.awaitReady(Redis, NATS)
}

// add starts `drover serve` with the arguments for a part's name and gate.
func (f *Fleet) add(role Role, args func(name string, g *gate) []string) {
	g := new(gate)
	f.run(role, "msg=ready", g, f.Drover, slices.Concat([]string{"serve"}, args(f.nextName(role), g))...)
}

func (f *Fleet) run(role Role, ready string, g *gate, program string, args ...string) {
	p := &Part{Name: f.nextName(role), ready: ready, gate: g, start: func() *rig.Process { return f.Exec(exec.Command(program, args...)) }}
	p.Start()
	f.Parts[role] = append(f.Parts[role], p)
}

func (f *Fleet) nextName(role Role) string { return fmt.Sprintf("%s-%d", role, len(f.Parts[role])+1) }

func (f *Fleet) awaitReady(roles ...Role) {
	for _, role := range roles {
		for _, p := range f.Parts[role] {
			p.AwaitOutput(p.ready)
		}
	}
}

// address returns one with a port below those that the system hands out.
func (f *Fleet) address() string {
	f.ports++
	return net.JoinHostPort(f.ip, strconv.Itoa(14000+f.ports))
}

func (f *Fleet) folder(part string) string {
	if strings.HasSuffix(part, "-1") {
		return filepath.Join(f.disk, part)
	}
	return filepath.Join(f.Dir, part)
}

// through returns a list of URLs that leads through a gate. A partition of Redis
// is one from the planners, so its own gate stands on their lines to it.
func (f *Fleet) through(g *gate, urls string) string {
	return regexp.MustCompile(`[^,]+`).ReplaceAllStringFunc(urls, func(text string) string {
		u, err := url.Parse(text)
		rig.Check(f.t, err)
		gates := []*gate{g}
		if u.Scheme == "redis" {
			gates = append(gates, f.Parts[Redis][0].gate)
		}
		u.Host = f.line(u.Host, gates...)
		return u.String()
	})
}

// keepLogs saves every process's output and the journal where -artifacts says.
func (f *Fleet) keepLogs() {
	files, _ := filepath.Glob(filepath.Join(f.Dir, "*.std*")) // The pattern is sound.
	for _, file := range append(files, filepath.Join(f.Dir, "journal")) {
		if data, err := os.ReadFile(file); err == nil && len(data) > 0 {
			rig.Check(f.t, os.WriteFile(filepath.Join(f.t.ArtifactDir(), filepath.Base(file)), data, 0o600))
		}
	}
}
