package test

import (
	"testing"

	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

func TestContainersKeepServingThroughBadReleases(t *testing.T) {
	t.Parallel()
	engine := dockertest.Connect(t)
	registry := engine.Registry("")
	image := engine.Image("puppet", dockertest.Programs(t, rig.Program("puppet")))
	f := rig.New(t)
	stopEngine, startEngine := f.RelayEngine(engine.DaemonHost())
	f.Up(1)
	app := func(overlays ...string) rig.App {
		return f.App(append([]string{rig.Web, rig.Routed, "app: " + engine.Name, "resources: {web: {image: " + image + "}}"}, overlays...)...)
	}
	app().Apply(passed, "v1")
	before := pids(f.Status().Instances)
	call := f.Call(f.Gateway(), "v1")
	_, finish := f.Load(f.Gateway())
	wantCause := func(r report.Report, cause ...string) {
		t.Helper()
		wantText(t, r.Reason, cause...)
		wantList(t, "pids", pids(f.AwaitServing("web v1 local-1")), before...)
	}

	missing := registry.Host + "/shop:nope"
	wantCause(app(`resources: {web: {image: "`+missing+`"}}`).Apply(failed, "v2"), missing, "manifest unknown")

	// A fixed port makes the roll stop-first, so this has to be found out beforehand.
	_, port := listenOutOfTheWay(t)
	wantCause(app("resources: {web: {ports: {http: {publish: "+port+"}}}}").Apply(failed, "v2"), port, "in use")

	stopEngine()
	wantCause(app().Apply(failed, "v2"), "docker.sock", "daemon is running")
	startEngine()
	call.Finish()
	app().Apply(passed, "v2", "--wait-drained")
	f.AwaitServing("web v2 local-1")
	finish()
}

func TestFullDiskFailsAReleaseAndStopsNothing(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 0)
	f.Join("small", "--dir", f.MountDisk(), "--nats", f.Setting("DROVER_NATS"), "--min-free-disk", "1MiB")
	shop := f.App(rig.Web, rig.Routed)
	shop.Apply(passed, "v1")
	before := pids(f.Status().Instances)
	_, finish := f.Load(f.Gateway())

	free := f.FillDisk()
	wantVerdict(t, shop.Apply(failed, "v2"), events.Failed, "no space left")
	wantList(t, "pids", pids(f.AwaitServing("web v1 small")), before...)

	free()
	shop.Apply(passed, "v2", "--wait-drained")
	f.AwaitServing("web v2 small")
	finish()
}
