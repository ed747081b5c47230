package test

import (
	"net/http"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/test/rig"
)

func TestARecoveryKeepsIdleRoutesAndForgetsADestroyedAppsJobs(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	up := f.Up(1)
	f.App(rig.Web, rig.Routed).Apply(passed, "v1")
	f.App("{app: idle, vars: {tag: v1}, resources: {web: {command: [puppet, serve, idle], replicas: 0, ports: {http: {route: /idle, route_hold: 1ms}}}}}").Apply(passed, "v1")
	once := f.App("{app: once, vars: {tag: v1}, resources: {seed: {kind: job, command: [puppet, job, seed]}}}")
	once.Apply(passed, "v1")
	f.Run(passed, "destroy", "once", "--yes")
	before := len(f.Journal("seed"))
	up.Signal(syscall.SIGTERM).Exits(0)

	bustest.DamageState(t, filepath.Join(f.Dir, ".drover", "nats"), bustest.Empty)
	f.Up(1).AwaitOutput("recovering from what the hosts run")
	once.Apply(passed, "v1")
	if journal := f.Journal("seed"); before == 0 || len(journal) != 2*before {
		t.Errorf("the job should have run again after the destroy: %q", journal)
	}
	f.AwaitRoute(f.Gateway(), "v1")
	if code, answer := rig.Get(f.Gateway() + "/idle"); code != http.StatusServiceUnavailable {
		t.Errorf("the idle app's route was answered with %d %s", code, answer)
	}
}
