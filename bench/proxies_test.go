package bench

import (
	"fmt"
	"net"
	"os/exec"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/test/rig"
)

const originManifest = `app: bench
vars: {tag: v1}
version: ${var.tag}
resources:
  origin:
    command: [%q]
    ports: {http: {route: /, checks: [{http: {path: /}}]}}
`

// Each peer adds the forwarding headers, balances by load and keeps its
// connections to the origin, as the gateway does. None logs requests.
const (
	caddyConfig = `{
	admin off
	auto_https off
	servers {
		protocols h1 h2 h2c
	}
}
http://:%s {
	bind %s
	reverse_proxy %s {
		lb_policy least_conn
		transport http {
			keepalive_idle_conns_per_host 1024
			compression off
		}
	}
}
`
	haproxyConfig = `global
	maxconn %d
listen bench
	mode http
	bind %s
	option forwardfor
	balance leastconn
	http-reuse always
	timeout connect 10s
	timeout client 2m
	timeout server 2m
	server origin %s
`
)

// A reverseProxy stands in front of the origin.
type reverseProxy struct {
	name   string
	launch func(address string) *rig.Process
}

// reverseProxies releases the origin on a real fleet, and returns the gateway,
// caddy and haproxy, in that order.
func reverseProxies(b *testing.B) []reverseProxy {
	caddy, haproxy := rig.Need(b, "caddy"), rig.Need(b, "haproxy")
	program := buildHelper(b, "origin")
	f := rig.Up(b, 1)
	f.App(fmt.Sprintf(originManifest, program)).Apply(0, "v1")
	origin := f.Status().Instances[0].Address
	return []reverseProxy{
		{"Drover", func(address string) *rig.Process {
			return f.Start("serve", "gateway", "--name", "bench", "--addr", address)
		}},
		{"caddy", func(address string) *rig.Process {
			ip, port, _ := net.SplitHostPort(address)
			f.Write("Caddyfile", fmt.Sprintf(caddyConfig, port, ip, origin))
			return f.Exec(exec.Command(caddy, "run", "--config", "Caddyfile"))
		}},
		{"haproxy", func(address string) *rig.Process {
			f.Write("haproxy.cfg", fmt.Sprintf(haproxyConfig, clientsThatFit(b)+spareFiles/10, address, origin))
			return f.Exec(exec.Command(haproxy, "-f", "haproxy.cfg"))
		}},
	}
}

// start starts a fresh process, and returns once that reaches the origin.
func (r reverseProxy) start(b *testing.B) (p *rig.Process, address string) {
	address = unusedAddress(b)
	p = r.launch(address)
	rig.Await(b, r.name+" to reach the origin", func() bool {
		if !p.Running() {
			b.Fatalf("%s has ended", r.name)
		}
		_, body := rig.Get("http://" + address)
		return body == originAnswer
	})
	return p, address
}

// spareFiles is what a proxy may need beside its connections.
const spareFiles = 200

// openFileLimit is the most files that any process here can have open.
func openFileLimit(b *testing.B) int {
	var limit syscall.Rlimit
	rig.Check(b, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	return int(min(limit.Max, 1<<20))
}

// clientsThatFit is how many of the streams can have a connection to themselves,
// which costs a proxy two files.
func clientsThatFit(b *testing.B) int { return min(openStreams, (openFileLimit(b)-spareFiles)/2) }
