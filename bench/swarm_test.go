package bench

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/swarm"
	moby "github.com/moby/moby/client"

	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/test/rig"
)

// Each of Swarm's checks is a `docker exec` and goes on after startup, so too short
// an interval starves a roll of processors. The default is for two of them.
var swarmInterval = flag.Duration("swarm-interval", 2*time.Second, "the interval of Swarm's health checks")

// startSwarm makes the engine a swarm of one, on loopback, until the benchmark
// ends. Leaving it removes its services, their containers and its networks.
func startSwarm(b *testing.B, engine *dockertest.Engine) {
	b.Helper()
	rig.Need(b, "docker")
	info, err := engine.Info(b.Context(), moby.InfoOptions{})
	rig.Check(b, err)
	if state := info.Info.Swarm.LocalNodeState; state != swarm.LocalNodeStateInactive {
		b.Skipf("this benchmark makes a swarm of its own, and the engine is in one already (%s)", state)
	}

	// A new swarm has a routing mesh, whose tunnel listens on every address whatever
	// it is told. With its port taken, it cannot.
	_, err = engine.SwarmInit(b.Context(), moby.SwarmInitOptions{
		ListenAddr: "127.0.0.1", AdvertiseAddr: "127.0.0.1", DataPathAddr: "127.0.0.1", DataPathPort: uint32(holdDataPort(b)),
	})
	rig.Check(b, err)
	b.Cleanup(func() {
		_, err := engine.SwarmLeave(context.WithoutCancel(b.Context()), moby.SwarmLeaveOptions{Force: true})
		rig.Check(b, err)
	})
	removeMesh(b, engine)
}

// removeMesh removes a new swarm's ingress network. An engine that could not open
// its tunnel forgets the empty namespace that it made for it, which only root can
// remove; otherwise that stays until the engine restarts.
func removeMesh(b *testing.B, engine *dockertest.Engine) {
	b.Helper()
	var id string
	rig.Await(b, "the ingress network", func() bool {
		found, err := engine.NetworkInspect(b.Context(), "ingress", moby.NetworkInspectOptions{Scope: "swarm"})
		id = found.Network.ID
		return err == nil
	})
	_, err := engine.NetworkRemove(b.Context(), id, moby.NetworkRemoveOptions{})
	rig.Check(b, err)
	b.Cleanup(func() {
		if namespace := "/var/run/docker/netns/1-" + id[:10]; syscall.Unmount(namespace, 0) == nil {
			rig.Check(b, os.Remove(namespace))
		}
	})
}

// holdDataPort takes a UDP port of those that Swarm accepts, until the benchmark ends.
func holdDataPort(b *testing.B) int {
	b.Helper()
	const swarmsOwn, last = 4789, 49151
	for port := swarmsOwn; port <= last; port++ {
		if conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil {
			b.Cleanup(func() { conn.Close() })
			return port
		}
	}
	b.Fatal("no UDP port is free")
	return 0
}

// A swarmService is released with `docker service update`, start-first.
type swarmService struct {
	b      *testing.B
	engine *dockertest.Engine
	name   string
}

// swarmSettings are those in which the subjects differ. Zero is Swarm's default.
type swarmSettings struct {
	monitor, grace time.Duration
	// bridged gives the service a network of its own.
	bridged bool
}

// deployWithSwarm uses the API, since the command's health check needs a shell.
func deployWithSwarm(b *testing.B, engine *dockertest.Engine, image string, replicas int, settings swarmSettings) swarmService {
	b.Helper()
	s := swarmService{b, engine, engine.Name + "-" + strings.ToLower(rand.Text()[:6])}
	// Swarm would look for a tag in a registry, at each start.
	built, err := engine.ImageInspect(b.Context(), image)
	rig.Check(b, err)
	task := swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{
		Image: built.ID, Command: []string{gracefulPath}, Args: []string{"serve", "v0"}, Env: []string{"PORT=80"},
		Healthcheck: &container.HealthConfig{Test: []string{"CMD", gracefulPath, "probe"}, Interval: *swarmInterval},
	}}
	if settings.grace > 0 {
		task.ContainerSpec.StopGracePeriod = &settings.grace
	}
	if settings.bridged {
		_, err = engine.NetworkCreate(b.Context(), s.name, moby.NetworkCreateOptions{Driver: "bridge", Scope: "swarm", Labels: engine.Labels()})
		rig.Check(b, err)
		task.Networks = []swarm.NetworkAttachmentConfig{{Target: s.name}}
	}
	_, err = engine.ServiceCreate(b.Context(), moby.ServiceCreateOptions{Spec: swarm.ServiceSpec{
		Annotations: swarm.Annotations{Name: s.name}, TaskTemplate: task,
		Mode:         swarm.ServiceMode{Replicated: &swarm.ReplicatedService{Replicas: new(uint64(replicas))}},
		UpdateConfig: &swarm.UpdateConfig{Parallelism: 1, Order: swarm.UpdateOrderStartFirst, Monitor: settings.monitor},
	}})
	rig.Check(b, err)
	rig.Await(b, s.name+" to be healthy", func() bool {
		return len(listContainers(b, engine, s.containers().Add("health", "healthy"))) == replicas
	})
	return s
}

func (s swarmService) containers() moby.Filters {
	return moby.Filters{}.Add("label", "com.docker.swarm.service.name="+s.name)
}

func (s swarmService) release(tag string) func() bool {
	// Without --detach, the command would add a wait of its own to the swarm's.
	rig.Must(s.b, "docker", "service", "update", "--detach", "--no-resolve-image", "--args", "serve "+tag, s.name)
	return func() bool {
		found, err := s.engine.ServiceInspect(s.b.Context(), s.name, moby.ServiceInspectOptions{})
		rig.Check(s.b, err)
		status := found.Service.UpdateStatus
		return status != nil && status.State == swarm.UpdateStateCompleted
	}
}

func (s swarmService) remove() {
	rig.Must(s.b, "docker", "service", "rm", s.name)
	rig.Await(s.b, s.name+" to go", func() bool {
		left, err := s.engine.ContainerList(s.b.Context(), moby.ContainerListOptions{All: true, Filters: s.containers()})
		rig.Check(s.b, err)
		return len(left.Items) == 0
	})
}

// balancerConfig stands in for the routing mesh, which needs IPVS and listens on
// every address. The mesh drops a task before its stop signal and HAProxy only
// after, so it makes up for that by repeating any request that gets no answer.
const balancerConfig = `defaults
  mode http
  timeout connect 1s
  timeout check 5s
  timeout client 5m
  timeout server 5m
  retries 10
  retry-on conn-failure empty-response
  option http-buffer-request
  option redispatch 1
listen tasks
  bind fd@3
  balance roundrobin
  option httpchk GET /health
  default-server check inter 1s fall 1 rise 1
`

// balance puts HAProxy in front of a service that has a bridge network to itself,
// and returns its URL. A bridge gives out the lowest address that is free.
func (s swarmService) balance(addresses int) string {
	s.b.Helper()
	var config strings.Builder
	config.WriteString(balancerConfig)
	for _, network := range listContainers(s.b, s.engine, s.containers())[0].NetworkSettings.Networks {
		for n, ip := 0, network.Gateway.Next(); n < addresses; n, ip = n+1, ip.Next() {
			fmt.Fprintf(&config, "  server %s %[1]s:80\n", ip)
		}
	}
	f := rig.New(s.b)
	f.Write("haproxy.cfg", config.String())

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	rig.Check(s.b, err)
	defer listener.Close()
	socket, err := listener.File()
	rig.Check(s.b, err)
	defer socket.Close()
	haproxy := exec.Command(rig.Need(s.b, "haproxy"), "-db", "-f", "haproxy.cfg")
	haproxy.ExtraFiles = append(haproxy.ExtraFiles, socket)
	f.Exec(haproxy)
	url := "http://" + listener.Addr().String()
	f.AwaitRoute(url, "v0")
	return url
}
