package test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
	"github.com/drover-fleet/drover/test/stage"
)

const stopFirst = "resources: {web: {rollout: {order: stop-first}}}"

func TestReleasesUnderLoadLoseNothing(t *testing.T) {
	t.Parallel()
	for name, setup := range map[string]struct {
		order   string
		hosts   int
		lagging bool
	}{
		"start-first":                            {order: "start-first", hosts: 2},
		"stop-first":                             {order: "stop-first", hosts: 2},
		"one stop-first replica":                 {order: "stop-first", hosts: 1},
		"start-first, a gateway lags":            {order: "start-first", hosts: 2, lagging: true},
		"stop-first, a gateway lags":             {order: "stop-first", hosts: 2, lagging: true},
		"one stop-first replica, a gateway lags": {order: "stop-first", hosts: 1, lagging: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := rig.Up(t, setup.hosts)
			shop := f.App(rig.Web, rig.Routed, "resources: {web: {rollout: {order: "+setup.order+"}}}")
			shop.Apply(passed, "v1")
			gateways := []string{f.Gateway()}
			if setup.lagging {
				_, url := f.ServeGateway("slow", "--nats", f.LaggingNATS(300*time.Millisecond))
				gateways = append(gateways, url)
			}
			for _, gateway := range gateways {
				_, finish := f.Load(gateway)
				defer finish()
			}

			shop.Apply(passed, "v2")
			shop.Apply(passed, "v3")
			shop.Apply(passed, "v4")
			f.AwaitServing([]string{"web v4 local-1", "web v4 local-2"}[:setup.hosts]...)
			for _, gateway := range gateways {
				f.AwaitRoute(gateway, "v4")
			}
		})
	}
}

func TestFailureOnTheThirdOfFiveHostsLosesNothing(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"start-first", "stop-first"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			f := rig.Up(t, 5)
			shop := f.App(rig.Web, rig.Routed, "resources: {web: {rollout: {order: "+order+"}}}")
			shop.Apply(passed, "v1")
			_, finish := f.Load(f.Gateway())
			defer finish()

			f.Cue(stage.Crash, "v2", "local-3")
			r := shop.Apply(failed, "v2", "--wait-drained")
			if wantVerdict(t, r, events.Failed, "local-3"); !r.RolledBack {
				t.Error("the release was not rolled back")
			}
			f.AwaitServing("web v1 local-1", "web v1 local-2", "web v1 local-3", "web v1 local-4", "web v1 local-5")
			f.AwaitNote("start web v2 local-1")
			f.AwaitNote("start web v2 local-2")
			for _, host := range []string{"local-4", "local-5"} {
				wantList(t, host, f.Journal(host), "start web v1 "+host)
			}
		})
	}
}

func TestADrainHoldsUpOnlyThoseWhoWaitForIt(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	shop := f.App(rig.Web, rig.Routed)
	shop.Apply(passed, "v1")
	call := f.Call(f.Gateway(), "v1")

	apply := shop.Start("apply", "v2", "--wait-drained").AwaitOutput("gateway local has 1 request in flight")
	f.AwaitStatus("the release to end", func(s client.Status) bool { return len(s.Releases) == 0 })
	shop.Apply(passed, "v3")
	f.AwaitRoute(f.Gateway(), "v3")
	if !apply.Running() {
		t.Error("--wait-drained did not wait")
	}

	call.Finish()
	r := rig.JSON[report.Report](apply.Exits(passed))
	wantList(t, "stopped", r.Cleanup.Stopped, call.Instance)
	f.AwaitServing("web v3 local-1")
}

func TestPlanApplyAndStatusShowCordons(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	f.App(rig.Web, rig.Routed, stopFirst).Apply(passed, "v1")
	call := f.Call(f.Gateway(), "v1")
	old := call.Instance + " on local-1"

	files := []string{"-f", "manifest-1.yaml", "-f", "manifest-2.yaml", "-f", "manifest-3.yaml", "--var", "tag=v2"}
	wantText(t, f.Run(passed, append([]string{"plan"}, files...)...).Stdout(),
		old+", to make way for its replacement", "web drains by gateway counts", "web will have downtime", "hold its requests for up to 1m")

	planned := rig.Subscribe[events.CordonPlanned](f, "drover.cordon.planned.shop")
	apply := f.Start(append([]string{"apply"}, files...)...).AwaitOutput("gateway local has 1 request in flight")
	wantText(t, apply.Stderr(), "cordon "+old, "needs its place", "web will have downtime")
	wantText(t, f.Run(passed, "status").Stdout(), "draining", "Cordon of release/shop on local-1", old+" to drain: gateway local has 1 request in flight")
	if cordons := planned.Next().Cordon; len(cordons) != 1 || cordons[0].Instance != call.Instance || cordons[0].Reason == "" {
		t.Errorf("the planned cordons are %+v", cordons)
	}

	call.Finish()
	apply.Exits(passed)
	wantList(t, "cordons", cordonOwners(f.Status(), "local-1"))
}

func TestAGatewayFinishesItsWorkAndSignsOff(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	shop := f.App(rig.Web, rig.Routed)
	shop.Apply(passed, "v1")
	edge, url := f.ServeGateway("edge")
	call := f.Call(url, "v1")

	edge.Signal(syscall.SIGTERM)
	shop.Apply(passed, "v2")
	f.AwaitBlocked("gateway edge has 1 request in flight")
	call.Finish()
	edge.Exits(passed)
	wantList(t, "gateways", gatewayNames(f), "local")
	shop.Apply(passed, "v3", "--wait-drained")
}

func TestASilentGatewayBlocksUntilItReturnsOrIsForgotten(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1, "--silent-after", "3s")
	shop := f.App(rig.Web, rig.Routed)
	shop.Apply(passed, "v1")
	frozen, url := f.ServeGateway("frozen")
	killed, _ := f.ServeGateway("killed")
	call := f.Call(url, "v1")
	frozen.Signal(syscall.SIGSTOP)
	killed.Kill()

	shop.Apply(passed, "v2")
	f.AwaitBlocked("gateway frozen is silent")
	frozen.Signal(syscall.SIGCONT)
	f.AwaitBlocked("gateway frozen has 1 request in flight")
	call.Finish()
	f.AwaitStatus("the killed gateway alone to block", func(s client.Status) bool {
		return slices.ContainsFunc(s.Instances, func(i events.Instance) bool {
			return slices.Equal(i.WaitingFor, []string{"gateway killed is silent (`drover gateway forget killed` if it is gone for good)"})
		})
	})
	wantList(t, "the old instance", f.Journal("v1"), "start web v1 local-1")

	f.Run(passed, "gateway", "forget", "killed")
	f.AwaitServing("web v2 local-1")
	wantList(t, "gateways", gatewayNames(f), "frozen", "local")
}

func gatewayNames(f *rig.Fleet) (names []string) {
	for _, g := range rig.JSON[[]client.Gateway](f.Run(passed, "gateway", "list", "--json")) {
		names = append(names, g.Name)
	}
	return names
}

func TestCtrlCWaitsForWorkInFlight(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	up := f.Up(1)
	f.App(rig.Web, rig.Routed).Apply(passed, "v1")
	call := f.Call(f.Gateway(), "v1")

	up.Signal(syscall.SIGINT).AwaitOutput("gateway local has 1 request in flight")
	call.Finish()
	wantText(t, up.Exits(passed).Stderr(), "all stopped")
	wantNoText(t, up.Stderr(), "could not sign off")
	f.AwaitDeserted()
}
