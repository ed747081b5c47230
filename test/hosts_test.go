package test

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
	"github.com/drover-fleet/drover/test/stage"
)

func TestSilentHostIsLeftOutAndConvergesOnReturn(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1, "--silent-after", "5s")
	far := f.Join("far")
	shop := f.App(rig.Web)
	shop.Apply(passed, "v1")

	far.Kill()
	wantVerdict(t, shop.Apply(partial, "v2"), events.Partial, "far", "silent")
	for _, i := range f.Status().Instances {
		if i.Host == "far" && i.State != events.InstanceUnknown {
			t.Errorf("%s is %s, though nobody can know", i.ID, i.State)
		}
	}
	wantList(t, "while silent", f.Journal("far"), "start web v1 far")

	f.Join("far")
	f.AwaitServing("web v2 local-1", "web v2 far")
	wantList(t, "on return", f.Journal("far"), "start web v1 far", "start web v2 far", "stop web v1 far")
}

func TestPlacementFollowsLabelsAndReplicas(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	f.Join("a", "--label", "role=web")
	f.Join("b", "--label", "role=web")
	scale := func(replicas int) {
		t.Helper()
		f.App(rig.Web, fmt.Sprintf("resources: {web: {hosts: {role: web}, replicas: %d}}", replicas)).Apply(passed, "v1", "--wait-drained")
	}
	scale(4)
	f.AwaitServing("web v1 a", "web v1 a", "web v1 b", "web v1 b")
	scale(2)
	f.AwaitServing("web v1 a", "web v1 b")
	wantList(t, "a", f.Journal("a"), "start web v1 a", "start web v1 a", "stop web v1 a")

	nowhere := f.App(rig.Web, "resources: {web: {hosts: {role: gpu}, replicas: 1}}").Apply(failed, "v1")
	wantVerdict(t, nowhere, events.Rejected, "gpu")
	f.AwaitServing("web v1 a", "web v1 b")
}

// listenOutOfTheWay takes a port that neither a provisioner nor the kernel will
// hand to another test once it is closed.
func listenOutOfTheWay(t *testing.T) (net.Listener, string) {
	t.Helper()
	for port := 30000 + os.Getpid()%2000; port < 32768; port++ {
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			t.Cleanup(func() { listener.Close() })
			return listener, strconv.Itoa(port)
		}
	}
	t.Fatal("no port is free")
	return nil, ""
}

func TestFixedPortIsReplacedStopFirst(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	squatter, port := listenOutOfTheWay(t)
	fixed := "resources: {web: {ports: {http: {port: " + port + "}}}}"
	shop := f.App(rig.Web, fixed)
	wantVerdict(t, shop.Apply(failed, "v1"), events.Failed, port, "in use")
	squatter.Close()

	shop.Apply(passed, "v1")
	shop.Apply(passed, "v2")
	wantList(t, "journal", f.Journal(), "start web v1 local-1", "stop web v1 local-1", "start web v2 local-1")
	wantVerdict(t, f.App(rig.Web, fixed, "app: blog").Apply(failed, "v1"), events.Rejected, port, "shop/web")

	// A failure finds the old instance gone, and has to bring it back.
	f.Cue(stage.Crash, "v3")
	wantVerdict(t, shop.Apply(failed, "v3"), events.Failed)
	if _, tag := rig.Get("http://127.0.0.1:" + port); tag != "v2" {
		t.Errorf("port %s answers %q, want v2", port, tag)
	}
}

// A host that is removed by force and then added again still runs what it had.
func TestForceStopsAStray(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 0)
	host := f.Join("a")
	f.App(rig.Web, "resources: {web: {replicas: 1}}").Apply(passed, "v1")
	stray := f.AwaitServing("web v1 a")[0]
	host.Kill()
	f.Run(passed, "host", "remove", "a", "--force")
	f.Join("a")
	f.AwaitStatus("the stray to be named", func(s client.Status) bool {
		return slices.ContainsFunc(s.Alerts, func(a planning.Alert) bool { return a.Kind == "stray" && strings.Contains(a.Message, stray.ID) })
	})

	f.Run(passed, "force", stray.ID)
	rig.Await(t, "the stray to stop", func() bool { return syscall.Kill(stray.PID, 0) != nil })
	f.AwaitStatus("its alert and its record to go", func(s client.Status) bool { return len(s.Alerts)+len(s.Instances) == 0 })
}
