package provisioner

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/moby/moby/client"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/drivertest"
)

// A dockerRig is a rig whose host offers the docker driver too.
type dockerRig struct {
	*rig
	engine *dockertest.Engine
}

func newDockerRig(t *testing.T, options ...func(*Config)) dockerRig {
	engine := dockertest.Connect(t)
	return dockerRig{newRig(t, append(options, func(c *Config) { c.Drivers = []string{"process", "docker"} })...), engine}
}

// container returns an assignment in which the actor takes these steps.
func (r dockerRig) container(id, image string, steps ...string) protocol.Assignment {
	resource, _, _ := strings.Cut(id, "-")
	return protocol.Assignment{Instance: id, App: r.engine.Name, Resource: resource, Want: protocol.WantRun, Spec: manifest.Resource{
		Kind: manifest.Service, Driver: "docker", Image: image, Restart: manifest.RestartAlways, Stop: manifest.Stop{Signal: "TERM"},
		Entrypoint: manifest.Command{Args: []string{dockertest.ActorPath}}, Command: manifest.Command{Args: steps},
	}}
}

func (r dockerRig) containers() (ids []string) {
	list, err := r.engine.ContainerList(r.t.Context(), client.ContainerListOptions{All: true, Filters: r.engine.App()})
	must(r.t, err)
	for _, c := range list.Items {
		ids = append(ids, c.ID)
	}
	return ids
}

func TestAContainerIsAdoptedAndRepaired(t *testing.T) {
	r := newDockerRig(t)
	tag, digest := r.engine.Registry("").Push("1", nil)
	a := r.container("web-1", tag, "serve=on ${PORT}", "await=15")
	a.Spec.Ports = map[string]manifest.Port{"http": {Port: 80}}
	resolved, err := bus.Call[protocol.ResolveReply](t.Context(), r.conn.NATS, bus.SubjectResolve(hostName), protocol.ResolveRequest{Spec: a.Spec})
	must(t, err)
	equal(t, "the digest", resolved.Digest, digest)
	a.Spec.Digest = resolved.Digest
	r.put(a)
	first := r.await("web-1", events.InstanceRunning)
	equal(t, "the image and the progress", []string{first.Image, first.Progress}, []string{digest, ""})
	drivertest.AwaitPage(t, first.Addresses["http"], "on 80")

	before := r.containers()
	r.whileDown(func() {})
	equal(t, "after a restart", r.judge("web-1", protocol.Verdict{Run: 1, Started: true}).PID, first.PID)
	equal(t, "the containers", r.containers(), before)

	remove := func() {
		_, err := r.engine.ContainerRemove(t.Context(), r.containers()[0], client.ContainerRemoveOptions{Force: true})
		must(t, err)
	}
	stop := func() {
		_, err := r.engine.ContainerStop(t.Context(), r.containers()[0], client.ContainerStopOptions{})
		must(t, err)
	}
	for n, harm := range []func(){stop, remove, func() { r.whileDown(remove) }} {
		harm()
		r.until("web-1", "the next run", func(o protocol.Observation) bool { return o.Run == n+2 && o.State == events.InstanceRunning })
		drivertest.AwaitPage(t, first.Addresses["http"], "on 80")
		equal(t, "containers", len(r.containers()), 1)
	}
}

func TestAContainerJobReportsItsEnd(t *testing.T) {
	r := newDockerRig(t)
	a := r.container("migrate-1", r.engine.Image("job", nil), "warn=bad $TOKEN", "exit=3")
	a.Spec.Kind, a.Spec.Secrets = manifest.Job, map[string]manifest.Secret{"TOKEN": {Env: tokenVariable}}
	r.put(a)
	o := r.await("migrate-1", events.InstanceFailed)
	equal(t, "the exit code", o.ExitCode, new(3))
	equal(t, "the logs", o.Logs, []string{"bad ***"})
}

func TestASlowPullShowsItsProgress(t *testing.T) {
	r := newDockerRig(t)
	registry := r.engine.Registry("")
	tag, _ := registry.Push("1", dockertest.Files{"/unique": []byte(r.engine.Name)})
	resume := registry.Stall()
	a := r.container("web-1", tag, "hang")
	a.Want = protocol.WantPrepare
	r.put(a)
	mentions(t, r.until("web-1", "progress", func(o protocol.Observation) bool { return o.Progress != "" }).Progress, "pulling "+tag)
	resume()
	equal(t, "the progress once prepared", r.await("web-1", events.InstancePrepared).Progress, "")
	equal(t, "containers", len(r.containers()), 0)
}

func TestPeersAndPublishedPorts(t *testing.T) {
	r := newDockerRig(t)
	image := r.engine.Image("web", nil)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	port := taken.Addr().(*net.TCPAddr).Port
	db := r.container("db-1", image, "serve=rows", "hang")
	db.Spec.Ports = map[string]manifest.Port{"sql": {Port: port, Publish: port}}
	r.put(db)
	mentions(t, r.awaitFailure("db-1").Error, taken.Addr().String(), "already in use")
	taken.Close()
	drivertest.AwaitPage(t, taken.Addr().String(), "rows")

	for peer, want := range map[string]events.InstanceState{"db": events.InstanceExited, "cache": events.InstanceFailed} {
		job := r.container("use-"+peer, image, fmt.Sprintf("get=http://${resources.%s.host}:%d", peer, port))
		job.Spec.Kind, job.Peers = manifest.Job, map[string]string{peer: "127.0.0.1"}
		r.put(job)
		r.await(job.Instance, want)
	}
	mentions(t, r.awaitFailure("use-cache").Error, "${resources.cache.host} is 127.0.0.1")
}

func TestAContainerWithLeasesIsGivenDrover(t *testing.T) {
	r := newDockerRig(t, func(c *Config) { c.Redis, c.Executable = "redis://cache", dockertest.Actor(t) })
	a := r.container("web-1", r.engine.Image("web", dockertest.Shell(t)), "hang")
	a.Spec.Drain.Leases = true
	r.put(a)
	r.await("web-1", events.InstanceRunning)
	output, code, err := r.session(t.Context(), "web-1", nil, "/bin/sh", "-c", `"$DROVER_BIN" "say=$DROVER_BIN $DROVER_REDIS"`)
	if err != nil || code != 0 || output != "/.drover redis://cache\n" {
		t.Errorf("got %q, code %d, %v", output, code, err)
	}
}

func TestAProcessGetsItsGPUsAndPeers(t *testing.T) {
	r := newRig(t, func(c *Config) { c.GPUs = new(4) })
	a := r.assignment("api-1", job(`echo "got $CUDA_VISIBLE_DEVICES ${resources.db.host}"`), protocol.WantRun)
	a.Spec.GPUs, a.GPUs, a.Peers = 2, []int{1, 3}, map[string]string{"db": "127.0.0.2"}
	r.put(a)
	equal(t, "the line", r.awaitLine("api-1", "got "), "1,3 127.0.0.2")
	if info := locked(r, func() protocol.HostInfo { return r.info }); info.GPUs != 4 || info.CPUs < 1 || info.Memory < 1<<20 {
		t.Errorf("the host offers %+v", info)
	}

	a.Instance, a.Peers = "api-2", nil
	r.put(a)
	mentions(t, r.awaitFailure("api-2").Error, "${resources.db.host} has no value")
	a.Instance, a.GPUs = "api-3", nil
	r.put(a)
	mentions(t, r.awaitFailure("api-3").Error, "needs 2 GPUs")
	_, err := bus.Call[protocol.ResolveReply](t.Context(), r.conn.NATS, bus.SubjectResolve(hostName), protocol.ResolveRequest{Spec: manifest.Resource{Driver: "docker"}})
	mentions(t, fmt.Sprint(err), "--drivers")
}
