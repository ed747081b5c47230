package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
	"github.com/drover-fleet/drover/services/provisioner/internal/drivertest"
)

// A host is a driver's folder, and the engine that it shares with other tests.
type host struct {
	drivertest.Subject
	t      *testing.T
	engine *dockertest.Engine
	config Config
}

func newHost(t *testing.T, engine *dockertest.Engine, image string) *host {
	h := &host{t: t, engine: engine, config: Config{Dir: t.TempDir(), Host: "h1", Address: "127.0.0.1"}}
	h.Subject = drivertest.Subject{App: engine.Name, Actor: dockertest.ActorPath, Listen: "0.0.0.0", Spec: manifest.Resource{
		Driver: manifest.DriverDocker, Image: image, Docker: manifest.Docker{Init: new(true)}, Stop: manifest.Stop{Signal: "TERM"},
	}}
	h.Open = func() driver.Driver {
		d, err := Open(h.config)
		h.must(err)
		t.Cleanup(func() { d.Close() })
		return d
	}
	return h
}

// localHost returns a host whose resource has a local image.
func localHost(t *testing.T, files dockertest.Files) *host {
	t.Parallel()
	engine := dockertest.Connect(t)
	return newHost(t, engine, engine.Image("web", files))
}

func (h *host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func containerOf(s *drivertest.Stage) string {
	return s.Driver.(*Driver).instance(s.Instance.ID).record().Run.ID
}

func (h *host) inspect(id string) container.InspectResponse {
	h.t.Helper()
	result, err := h.engine.ContainerInspect(h.t.Context(), id, client.ContainerInspectOptions{})
	h.must(err)
	return result.Container
}

// wantLeft compares how many containers, networks and volumes the app has.
func (h *host) wantLeft(want ...int) {
	h.t.Helper()
	containers, containersErr := h.engine.ContainerList(h.t.Context(), client.ContainerListOptions{All: true, Filters: h.engine.App()})
	networks, networksErr := h.engine.NetworkList(h.t.Context(), client.NetworkListOptions{Filters: h.engine.App()})
	volumes, volumesErr := h.engine.VolumeList(h.t.Context(), client.VolumeListOptions{Filters: h.engine.App()})
	h.must(errors.Join(containersErr, networksErr, volumesErr))
	if got := []int{len(containers.Items), len(networks.Items), len(volumes.Items)}; fmt.Sprint(got) != fmt.Sprint(want) {
		h.t.Errorf("containers, networks and volumes: %v, want %v", got, want)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	engine := dockertest.Connect(t)
	image := engine.Image("web", dockertest.Shell(t))
	drivertest.Run(t, func(t *testing.T) drivertest.Subject {
		h := newHost(t, engine, image)
		// An engine has addresses for few networks, so each goes with its test.
		t.Cleanup(func() { h.must(h.Open().Remove(context.WithoutCancel(t.Context()), "web-1")) })
		return h.Subject
	})
}

func TestTheSpecReachesTheContainer(t *testing.T) {
	h := localHost(t, dockertest.Files{"/srv/file": nil})
	h.Spec.Entrypoint, h.Spec.User, h.Spec.Workdir = manifest.Command{Args: []string{h.Actor, "who"}}, "1234", "/srv"
	h.Spec.CPUs, h.Spec.Memory, h.Spec.Docker.ShmSize = 0.5, 64<<20, 8<<20
	h.Spec.Docker.Ulimits = map[string]manifest.Ulimit{"nofile": {Soft: 321, Hard: 321}}
	h.Spec.Ports = map[string]manifest.Port{"http": {Port: 80}}
	s, port := h.Stage(t), drivertest.Port(t)
	s.Instance.Spec.Command.Args = []string{"show=/proc/self/limits", "show=/proc/mounts", "serve=hello", "await=1", "eat=256"}
	s.Instance.Ports, s.Instance.Env["PORT"] = map[string]int{"http": port}, "80"
	run := s.Start(1)
	drivertest.AwaitPage(t, fmt.Sprint("127.0.0.1:", port), "hello")
	printed := strings.Join(strings.Fields(strings.Join(s.Lines(), " ")), " ")
	for _, want := range []string{"1234 /srv", "Max open files 321 321", "size=8192k"} {
		if !strings.Contains(printed, want) {
			t.Errorf("it did not print %q", want)
		}
	}
	found := h.inspect(containerOf(s))
	if bound := fmt.Sprint(found.NetworkSettings.Ports); found.HostConfig.NanoCPUs != 5e8 || !strings.Contains(bound, "127.0.0.1") {
		t.Errorf("it has %d nano-CPUs and the ports %s", found.HostConfig.NanoCPUs, bound)
	}
	s.Must(run.Signal(t.Context(), "HUP"))
	if exit := s.Wait(run); exit.Code != 137 {
		t.Errorf("past its memory it ended with %+v", exit)
	}
}

func TestGPUsAreRequestedByIndex(t *testing.T) {
	t.Parallel()
	got := resources(driver.Instance{GPUs: []int{0, 3}}).DeviceRequests
	if len(got) != 1 || fmt.Sprint(got[0].DeviceIDs, got[0].Capabilities, got[0].Count) != "[0 3] [[gpu]] 0" {
		t.Errorf("got %+v", got)
	}
}

func TestAnAppSharesANetworkAndKeepsItsVolumes(t *testing.T) {
	h := localHost(t, nil)
	d, models := h.Open(), t.TempDir()
	h.must(os.WriteFile(filepath.Join(models, "m"), []byte("weights\n"), 0o600))
	h.Spec.Volumes = []manifest.Volume{{Source: "data", Target: "/data"}, {Source: models, Target: "/models", ReadOnly: true}}
	db := h.StageOn(t, d, "db-1", "touch=/data/row", "serve=rows", "say=up", "hang")
	db.Instance.Resource, db.Instance.Env["PORT"] = "db", "5432"
	db.Start(1)
	db.AwaitLine("up")
	web := h.StageOn(t, d, "web-1", "get=http://db:5432", "show=/models/m", "touch=/models/m")
	web.WantExit(web.Start(1), 1)
	// The engine keeps no order between the two streams.
	for _, want := range []string{"rows", "weights", "read-only"} {
		if printed := strings.Join(web.Lines(), " "); !strings.Contains(printed, want) {
			t.Errorf("it printed %q, without %q", printed, want)
		}
	}
	h.must(d.Remove(t.Context(), "db-1"))
	h.wantLeft(1, 1, 1)
	h.must(d.Remove(t.Context(), "web-1"))
	h.wantLeft(0, 0, 1)

	next := h.StageOn(t, d, "db-2", "show=/data/row")
	next.WantExit(next.Start(1), 0)
	// The same names on another host mean another volume.
	elsewhere := newHost(t, h.engine, h.Spec.Image)
	elsewhere.Spec, elsewhere.config.Host = h.Spec, "h2"
	other := elsewhere.StageOn(t, elsewhere.Open(), "db-2", "show=/data/row")
	other.WantExit(other.Start(1), 1)
}

func TestALostFolderDoesNotMeanAnEmptyVolumeUnasked(t *testing.T) {
	h := localHost(t, nil)
	h.Spec.Volumes = []manifest.Volume{{Source: "data", Target: "/data"}}
	before := h.Stage(t, "touch=/data/row")
	before.WantExit(before.Start(1), 0)
	h.must(before.Driver.Remove(t.Context(), "web-1"))

	h.config.Dir = t.TempDir()
	after := h.Stage(t, "show=/data/row")
	_, err := after.Prepare()
	h.must(err)
	_, err = after.Driver.Start(t.Context(), after.Instance, 1)
	old, fresh := before.Driver.(*Driver).name(h.App, "data"), after.Driver.(*Driver).name(h.App, "data")
	wantError(t, err, old, "docker volume create "+fresh)
	h.wantLeft(0, 0, 1)

	_, err = h.engine.VolumeCreate(t.Context(), client.VolumeCreateOptions{Name: fresh, Labels: map[string]string{labelApp: h.App}})
	h.must(err)
	after.WantExit(after.Start(1), 1)
}

func TestOnlyItsOwnContainersAreTouched(t *testing.T) {
	h := localHost(t, nil)
	ours, theirs := h.Stage(t, "hang"), newHost(t, h.engine, h.Spec.Image).Stage(t, "hang")
	run := ours.Start(1)
	theirs.Start(1)

	// Someone replaces the container with one of the same name and labels.
	original := h.inspect(containerOf(ours))
	_, err := h.engine.ContainerRemove(t.Context(), original.ID, client.ContainerRemoveOptions{Force: true})
	h.must(err)
	twin, err := h.engine.ContainerCreate(t.Context(), client.ContainerCreateOptions{Name: original.Name, Config: original.Config})
	h.must(err)
	if exit := ours.Wait(run); !exit.Unknown {
		t.Errorf("a container that was removed unseen ended with %+v", exit)
	}
	if found, err := h.Open().Find(t.Context(), "web-1"); err != nil || found.Exit == nil || !found.Exit.Unknown {
		t.Errorf("Find = %+v, %v", found, err)
	}
	ours.Start(2)
	h.must(ours.Driver.Remove(t.Context(), "web-1"))
	h.inspect(twin.ID)
	if !h.inspect(containerOf(theirs)).State.Running {
		t.Error("the other host's container was stopped")
	}
}

func TestAStartThatWasCutShortLeavesNothing(t *testing.T) {
	h := localHost(t, nil)
	s := h.Stage(t, "say=ran")
	image, err := s.Prepare()
	h.must(err)
	for _, idSaved := range []bool{false, true} {
		in := s.Driver.(*Driver).instance("web-1")
		options, err := in.describe(s.Instance, image)
		h.must(err)
		created, err := h.engine.ContainerCreate(t.Context(), options)
		h.must(err)
		h.must(in.update(func(r *record) {
			if r.Run = (runRecord{Name: options.Name, Number: 1}); idSaved {
				r.Run.ID = created.ID
			}
		}))
		s.Driver = h.Open()
		if _, err := s.Driver.Find(t.Context(), "web-1"); !errors.Is(err, driver.ErrNoRun) {
			t.Errorf("Find = %v", err)
		}
		h.wantLeft(0, 0, 0)
	}
	// A start that is repeated, because its answer was lost, is the same run.
	for range 2 {
		s.WantExit(s.Start(1), 0)
	}
	s.WantLines("ran")
}

func TestAFailedStartNamesItsCause(t *testing.T) {
	h := localHost(t, nil)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	h.must(err)
	defer taken.Close()
	d := h.Open()
	for cause, spoil := range map[string]func(*driver.Instance){
		driver.ErrPortInUse.Error(): func(in *driver.Instance) { in.Ports = map[string]int{"http": taken.Addr().(*net.TCPAddr).Port} },
		"/no/such/folder": func(in *driver.Instance) {
			in.Spec.Volumes = []manifest.Volume{{Source: "/no/such/folder", Target: "/m"}}
		},
		"nobody-at-all": func(in *driver.Instance) { in.Spec.User = "nobody-at-all" },
	} {
		s := h.StageOn(t, d, "web-1", "hang")
		spoil(&s.Instance)
		_, err := s.Prepare()
		h.must(err)
		_, err = d.Start(t.Context(), s.Instance, 1)
		wantError(t, err, cause)
		h.wantLeft(0, 1, 0)
	}
}

func TestAnExecIsKilledFromWithin(t *testing.T) {
	h := localHost(t, dockertest.Shell(t))
	s := h.Stage(t, "hang")
	s.Start(1)
	d, id := s.Driver.(*Driver), containerOf(s)
	created, err := h.engine.ExecCreate(t.Context(), id, client.ExecCreateOptions{
		Cmd: []string{"/bin/sh", "-c", "/actor lock=held touch=locked hang; true"}, Env: []string{"MARK=this-one"},
	})
	h.must(err)
	_, err = h.engine.ExecStart(t.Context(), created.ID, client.ExecStartOptions{Detach: true})
	h.must(err)
	succeeds := func(step string) func() bool {
		return func() bool {
			_, code := s.Exec(step)
			return code == 0
		}
	}
	bustest.Eventually(t, "the lock to be taken", succeeds("show=locked"))
	h.must(d.killWithin(t.Context(), id, "MARK=this-one"))
	bustest.Eventually(t, "the lock to be free", succeeds("lock=held"))

	bare := newHost(t, h.engine, h.engine.Image("bare", nil)).Stage(t, "hang")
	bare.Start(1)
	wantError(t, d.killWithin(t.Context(), containerOf(bare), "MARK=this-one"), "no /bin/sh")
}

// relay passes a socket's connections on to the engine, until cut is called.
func (h *host) relay(socket string) (cut func()) {
	listener, err := net.Listen("unix", socket)
	h.must(err)
	ctx, cancel := context.WithCancel(context.WithoutCancel(h.t.Context()))
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { near.Close() })
			if far, err := h.engine.Dialer()(ctx); err == nil {
				context.AfterFunc(ctx, func() { far.Close() })
				go io.Copy(far, near) //nolint:errcheck // It ends by being cut.
				go io.Copy(near, far) //nolint:errcheck // Likewise.
			}
		}
	}()
	return func() {
		listener.Close()
		cancel()
	}
}

func TestAnEngineThatIsDownIsNamedAndWaitedFor(t *testing.T) {
	h := localHost(t, nil)
	dir, err := os.MkdirTemp("", "relay") //nolint:usetesting // A test's own folder is too long a path for a socket.
	h.must(err)
	socket, cut := filepath.Join(dir, "engine.sock"), func() {}
	t.Cleanup(func() { cut(); os.RemoveAll(dir) })
	h.config.Engine = "unix://" + socket
	s := h.Stage(t, "say=up", "await=15", "exit=9")
	_, err = s.Prepare()
	wantError(t, err, socket, "daemon is running")

	cut = h.relay(socket)
	run := s.Start(1)
	s.AwaitLine("up")
	ended := make(chan driver.Exit, 1)
	go func() {
		exit, _ := run.Wait(t.Context())
		ended <- exit
	}()
	cut()
	bustest.Eventually(t, "Find to fail, and not to say that the run is gone", func() bool {
		_, err := s.Driver.Find(t.Context(), "web-1")
		return client.IsErrConnectionFailed(err)
	})
	wantError(t, run.Stop(t.Context(), "TERM"), socket)
	cut = h.relay(socket)
	h.must(run.Stop(t.Context(), "TERM"))
	if exit := <-ended; exit.Code != 9 {
		t.Errorf("it ended with %+v", exit)
	}
}
