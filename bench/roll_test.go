package bench

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	moby "github.com/moby/moby/client"

	"github.com/drover-fleet/drover/bench/figure"
	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/test/rig"
)

const idleReplicas = 20

// BenchmarkIdleRoll times the replacing of idle containers, one at a time, until
// the last new one is ready and the last old one has exited.
func BenchmarkIdleRoll(b *testing.B) {
	engine := dockertest.Connect(b)
	startSwarm(b, engine)
	image := gracefulImage(b, engine)
	drover, loop := deployWithDrover(b, engine, image, idleReplicas), deployByLoop(b, engine, image)
	roll := func(d deployment, tag string) float64 {
		r := beginRolling(b, engine, d, tag)
		awaitReleases(b, r)
		took := r.replaced()
		wantRelease(b, engine, d.containers(), tag, idleReplicas)
		b.Logf("%T: %s", d, took)
		return took.Seconds()
	}

	var byDrover, bySwarm, byLoop []float64
	for round := range (*rounds + 1) / 2 {
		tag := fmt.Sprint("v", round+1)
		byDrover, byLoop = append(byDrover, roll(drover, tag)), append(byLoop, roll(loop, tag))
		// Left standing, its checks would slow the other two.
		service := deployWithSwarm(b, engine, image, idleReplicas, swarmSettings{monitor: time.Millisecond})
		bySwarm = append(bySwarm, roll(service, tag))
		service.remove()
	}

	fig := figure.New("Roll 20 idle containers", "s")
	own, peer, floor := fig.Add("Drover", byDrover), fig.Add("Swarm", bySwarm), fig.Add("Engine API loop", byLoop)
	fig.AtMost("at most 1.3× the loop", own.Median/floor.Median, 1.3)
	fig.AtMost("at most 1× Swarm", own.Median/peer.Median, 1)
	record(b, fig)
}

// An engineLoop replaces containers with nothing but calls to the engine. They are
// like Drover's: on a network of their own, under an init, with a port on loopback.
type engineLoop struct {
	b      *testing.B
	engine *dockertest.Engine
	image  string
}

func deployByLoop(b *testing.B, engine *dockertest.Engine, image string) engineLoop {
	b.Helper()
	_, err := engine.NetworkCreate(b.Context(), engine.Name, moby.NetworkCreateOptions{Labels: engine.Labels()})
	rig.Check(b, err)
	l := engineLoop{b, engine, image}
	for range idleReplicas {
		l.start("v0")
	}
	return l
}

func (l engineLoop) containers() moby.Filters { return moby.Filters{}.Add("network", l.engine.Name) }

// release leaves the old containers for the end of the benchmark to remove.
func (l engineLoop) release(tag string) func() bool {
	for _, old := range listContainers(l.b, l.engine, l.containers()) {
		l.start(tag)
		_, err := l.engine.ContainerStop(l.b.Context(), old.ID, moby.ContainerStopOptions{})
		rig.Check(l.b, err)
	}
	return func() bool { return true }
}

// start returns once a new container is ready.
func (l engineLoop) start(tag string) {
	ctx, port := l.b.Context(), network.MustParsePort("80/tcp")
	created, err := l.engine.ContainerCreate(ctx, moby.ContainerCreateOptions{
		Config: &container.Config{Image: l.image, Cmd: []string{gracefulPath, "serve", tag}, Env: []string{"PORT=80"}, ExposedPorts: network.PortSet{port: {}}},
		HostConfig: &container.HostConfig{
			NetworkMode: container.NetworkMode(l.engine.Name), Init: new(true),
			PortBindings: network.PortMap{port: {{HostIP: netip.MustParseAddr("127.0.0.1")}}},
		},
	})
	rig.Check(l.b, err)
	_, err = l.engine.ContainerStart(ctx, created.ID, moby.ContainerStartOptions{})
	rig.Check(l.b, err)
	started, err := l.engine.ContainerInspect(ctx, created.ID, moby.ContainerInspectOptions{})
	rig.Check(l.b, err)

	url := "http://127.0.0.1:" + started.Container.NetworkSettings.Ports[port][0].HostPort + "/health"
	for giveUp := time.Now().Add(rig.Patience); ; time.Sleep(2 * time.Millisecond) {
		status, answer := rig.Get(url)
		if status == http.StatusOK {
			return
		}
		if time.Now().After(giveUp) {
			l.b.Fatalf("gave up waiting for %s: %s", url, answer)
		}
	}
}
