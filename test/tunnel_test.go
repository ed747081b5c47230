package test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/test/rig"
)

const tunnelledShop = `
app: shop
vars: {tag: v1}
version: ${var.tag}
resources:
  web:
    command: [shop, serve]
    env: {SHOP_VERSION: "${var.tag}"}
    replicas: each
    ports: {http: {route: /, checks: [{http: {path: /health}}]}}
`

func TestATunnelledHostTakesAReleaseUnderLoad(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 0, "--tunnel-addr", "127.0.0.1:0")
	url := f.Setting("DROVER_GATEWAY")
	host := f.Join("nat", "--tunnel")
	tunnel := f.Serve("tunnel", "--host", "nat")
	shop := f.App(tunnelledShop)
	shop.Apply(passed, "v1")
	awaitAnswer(t, url, "shop v1 on nat")

	stopLoad := postSteadily(t, url)
	socket, _, err := websocket.Dial(t.Context(), url+"/live", nil) //nolint:bodyclose // The socket owns the body.
	rig.Check(t, err)
	response, err := http.Get(url + "/stream?for=1h")
	rig.Check(t, err)
	defer response.Body.Close()
	stream := bufio.NewReader(response.Body)
	wantUncut := func() {
		t.Helper()
		rig.Check(t, socket.Write(t.Context(), websocket.MessageText, []byte("ping")))
		_, pong, err := socket.Read(t.Context())
		rig.Check(t, err)
		wantText(t, string(pong), "shop v1 on nat")
		_, err = stream.ReadString('\n')
		rig.Check(t, err)
	}

	shop.Apply(passed, "v2")
	awaitAnswer(t, url, "shop v2 on nat")
	wantUncut()

	// The provisioner is not in the data path, and a tunnel hands over to the next.
	host.Kill()
	f.Join("nat", "--tunnel")
	tunnel.Signal(syscall.SIGTERM).AwaitOutput("a successor can start")
	f.Serve("tunnel", "--host", "nat").AwaitOutput("the tunnel is open")
	wantUncut()
	if instances := f.Status().Instances; len(instances) != 2 || !tunnel.Running() {
		t.Fatalf("v1 and the old tunnel should wait for their work; the instances are %+v", instances)
	}

	rig.Check(t, socket.Close(websocket.StatusNormalClosure, ""))
	response.Body.Close()
	tunnel.Exits(passed)
	f.AwaitStatus("v1 to be drained", func(status client.Status) bool { return len(status.Instances) == 1 })
	stopLoad()
}

func TestTunnelsComeBackWithoutTheControlPlane(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	stopNATS := f.StartNATS()
	f.Serve("planner", "reporter")
	gateway := f.Serve("gateway", "--tunnel-addr", "127.0.0.1:0")
	host := f.Join("nat", "tunnel")
	f.Join("open")
	f.App(tunnelledShop).Apply(passed, "v1")
	url := logged(t, gateway, "url")
	awaitAnswer(t, url, "shop v1 on nat")
	awaitAnswer(t, url, "shop v1 on open")

	stopNATS()
	host.Kill()
	gateway.AwaitOutput("hosts have no tunnel")
	for range 4 {
		_, body := rig.Get(url)
		wantText(t, body, "shop v1 on open")
	}

	gateway.Kill()
	gateway = f.Serve("gateway", "--tunnel-addr", logged(t, host, "gateway=\\S+ address"))
	f.Serve("tunnel", "--host", "nat")
	awaitAnswer(t, logged(t, gateway, "url"), "shop v1 on nat")
}

func TestAGatewayFollowsItsHostsKey(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	up := f.Up(0, "--tunnel-addr", "127.0.0.1:0")
	host := f.Join("nat", "--tunnel")
	old := f.Serve("tunnel", "--host", "nat")
	up.AwaitOutput("a tunnel is open") // The host has no instance yet.
	f.App(tunnelledShop).Apply(passed, "v1")

	host.Kill()
	rig.Check(t, os.RemoveAll(filepath.Join(f.Dir, ".drover/hosts/nat/tunnel")))
	f.Join("nat", "--tunnel")
	old.AwaitOutput("the tunnel is lost").AwaitOutput("in the same data folder")
	up.AwaitOutput("it does not have the key of host nat")
	f.Serve("tunnel", "--host", "nat")
	awaitAnswer(t, f.Setting("DROVER_GATEWAY"), "shop v1 on nat")
}

func TestAReleaseStopsShortOfAHostWithNoTunnel(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	shop := f.App(tunnelledShop)
	shop.Apply(passed, "v1")
	f.Join("nat", "tunnel", "--label", "behind=nat")
	moved := f.App(tunnelledShop, "resources: {web: {hosts: {behind: nat}}}").Apply(failed, "v2")
	wantText(t, moved.Markdown(), "gateways cannot reach host nat", "tunnel-addr")
	awaitAnswer(t, f.Setting("DROVER_GATEWAY"), "shop v1 on local-1")
}

func TestTunnelAddressesThatHostsCannotDialAreRefused(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	f.StartNATS()
	refused := func(flags ...string) string {
		return f.Run(2, append([]string{"serve", "gateway", "--addr", "127.0.0.1:0"}, flags...)...).Stderr()
	}
	wantText(t, refused("--tunnel-advertise", "127.0.0.1:7443"), "needs --tunnel-addr")
	for _, address := range []string{"localhost", ":7443", "0.0.0.0:7443", "127.0.0.1:0", "127.0.0.1:70000"} {
		wantText(t, refused("--tunnel-addr", "127.0.0.1:0", "--tunnel-advertise", address), "hosts cannot dial", address)
	}
}

// logged returns the value of the first attribute in a log whose key matches.
func logged(t *testing.T, p *rig.Process, key string) string {
	t.Helper()
	match := regexp.MustCompile(" " + key + `=(\S+)`).FindStringSubmatch(p.Stderr())
	if match == nil {
		t.Fatalf("%s has not logged %s", p, key)
	}
	return match[1]
}

func awaitAnswer(t *testing.T, url, text string) {
	t.Helper()
	rig.Await(t, "the gateway to answer "+text, func() bool {
		_, body := rig.Get(url)
		return strings.Contains(body, text)
	})
}

// postSteadily sends requests that nothing would repeat, and fails the test if one
// does not get the shop's own answer to a POST.
func postSteadily(t *testing.T, url string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for tick := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-tick {
				if err := postOnce(url); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	stop = func() {
		cancel()
		clients.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func postOnce(url string) error {
	response, err := http.Post(url, "text/plain", strings.NewReader("an order"))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusMethodNotAllowed {
		return fmt.Errorf("a request was lost: %s %s", response.Status, body)
	}
	return err
}
