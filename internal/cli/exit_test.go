package cli

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/operator/rest"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

func codeOf(err error) int {
	exit, _ := errors.AsType[exitError](err)
	return exit.code
}

// idleShop returns a fleet whose app, shop, has a resource, web, with no replicas.
func idleShop(t *testing.T) (*fleet.State, *manifest.Manifest) {
	t.Helper()
	m, err := manifest.Parse(nil, manifest.File{Data: []byte("{app: shop, resources: {web: {command: serve, replicas: 0}}}")})
	if err != nil {
		t.Fatal(err)
	}
	state := fleet.New()
	state.Meta.Fleet = "f-1"
	planning.Step(state, time.Now(), planning.HostReport{Host: "h1", Info: protocol.HostInfo{Drivers: []string{manifest.DriverProcess}}})
	planning.Step(state, time.Now(), planning.Submit{App: m.App, Manifest: m, Event: events.Event{Source: "/ci", ID: "1", Sequence: 1}})
	return state, m
}

func TestAnUnknownNameIsBadUsageWhenThePlannerRefusesIt(t *testing.T) {
	t.Parallel()
	state, m := idleShop(t)
	for code, inputs := range map[int][]planning.Input{
		exitUsage: {
			planning.Begin{Release: "r-1", Kind: events.Rollback, App: "typo"},
			planning.Begin{Release: "r-2", Kind: events.Restart, App: "shop", Only: []string{"typo"}},
			planning.Rehearse{Release: "r-3", Manifest: m, RehearsalOptions: protocol.RehearsalOptions{Resume: "typo"}},
			planning.Cancel{Release: "typo"},
			planning.Force{Instance: "typo"},
			planning.Pause{Host: "typo", On: true},
			planning.ForgetGateway{Gateway: "typo"},
		},
		exitFailed: {
			planning.Begin{Release: "r-4", Kind: events.Rollback, App: "shop"},
			planning.Cancel{Release: events.ReleaseID("/ci", "1")},
		},
	} {
		for n, refusal := range planning.Step(state, time.Now(), inputs...).Refusals {
			if refusal == nil {
				t.Fatalf("%+v was not refused", inputs[n])
			}
			for _, err := range []error{bus.RemoteError(refusal.Error()), rest.NewProblem(http.StatusConflict, refusal.Error())} {
				if got := codeOf(fleetError(err)); got != code {
					t.Errorf("%T %q exits with %d, want %d", err, err, got, code)
				}
			}
		}
	}
}

func TestExecTellsAnUnknownNameFromNothingRunning(t *testing.T) {
	t.Parallel()
	state, _ := idleShop(t)
	for target, code := range map[execTarget]int{
		{app: "shop", resource: "web"}:                   exitFailed,
		{app: "shop", resource: "web", host: "typo"}:     exitUsage,
		{app: "shop", resource: "web", instance: "typo"}: exitUsage,
	} {
		if _, err := target.pick(state); codeOf(err) != code {
			t.Errorf("%+v exits with %d, want %d: %v", target, codeOf(err), code, err)
		}
	}
}
