package test

import (
	"testing"

	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

func TestACanaryIsCancelledOrPromotedUnderLoad(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 2)
	shop := f.App(rig.Web, rig.Routed, "resources: {web: {rollout: {canary: 1, promote: manual}}}")
	shop.Apply(passed, "v1")
	_, finish := f.Load(f.Gateway())
	defer finish()
	tryCanary := func(tag string) (release string, wait *rig.Process) {
		release = shop.Begin(tag)
		wait = f.Start("wait", release).AwaitOutput("`drover promote " + release + "`")
		f.AwaitRoute(f.Gateway(), tag)
		wantText(t, f.Run(passed, "status").Stdout(), "running, canary")
		wantList(t, "the second host", f.Journal("local-2"), "start web v1 local-2")
		return release, wait
	}

	release, wait := tryCanary("v2")
	f.Run(passed, "cancel", release)
	wantText(t, wait.Exits(failed).Output(), "interrupted")
	f.AwaitServing("web v1 local-1", "web v1 local-2")

	release, wait = tryCanary("v3")
	f.Run(passed, "promote", release)
	wait.Exits(passed)
	f.AwaitServing("web v3 local-1", "web v3 local-2")
}

func TestAFailedVerifyRollsBackUnderLoad(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 2)
	shop := f.App(rig.Web, rig.Routed, "verify: [{name: greeting, http: {resource: web, contains: v1}}]")
	wantStep(t, shop.Apply(passed, "v1"), events.StepVerify, "greeting")
	_, finish := f.Load(f.Gateway())
	defer finish()

	r := shop.Apply(failed, "v2")
	if wantVerdict(t, r, events.Failed, "greeting"); !r.RolledBack {
		t.Error("the release was not rolled back")
	}
	f.AwaitServing("web v1 local-1", "web v1 local-2")
}
