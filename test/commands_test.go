package test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

// idle is an app with no instances, whose releases pass at once.
const idle = `{app: shop, version: "${var.tag}", resources: {web: {command: [puppet, serve, "${var.tag}"], replicas: 0}}}`

// overBoth runs a test on a fleet over NATS, and on another over HTTP. Way is the flag that picks one.
func overBoth(t *testing.T, test func(t *testing.T, f *rig.Fleet, way string)) {
	t.Parallel()
	for flag, setting := range map[string]string{"nats": "DROVER_NATS", "api": "DROVER_API"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			f := rig.Up(t, 1)
			test(t, f, "--"+flag+"="+f.Setting(setting))
		})
	}
}

func TestRollbackNamesItsTargetAndRefusalsKeepTheirKind(t *testing.T) {
	overBoth(t, func(t *testing.T, f *rig.Fleet, way string) {
		shop := f.App(idle)
		v1 := shop.Apply(passed, "v1").Release
		wantText(t, f.Run(failed, "rollback", "shop", "--dry-run", way).Stderr(), "no earlier good release")
		v2, v3 := shop.Apply(passed, "v2").Release, shop.Apply(passed, "v3").Release

		wantText(t, f.Run(passed, "rollback", "shop", "--dry-run", way).Stdout(), "Back to release "+v2, "1 changed", "starts and stops nothing")
		plan := rig.JSON[planning.Plan](f.Run(passed, "rollback", "shop", "--dry-run", "--to", v1, "--json", way))
		wantList(t, "the plan's target, and the last release", []string{plan.Target, f.Releases()[0].Release}, v1, v3)

		for _, args := range [][]string{
			{"rollback", "typo"},
			{"rollback", "typo", "--dry-run"},
			{"rollback", "shop", "--to", "r-typo"},
			{"rollback", "shop", "--to", "r-typo", "--dry-run"},
			{"rollback", "shop", "--to", ""},
			{"restart", "shop/typo"},
			{"cancel", "typo"},
			{"pause", "typo"},
			{"cordon", "local-1", "--owner", "me", "--ttl", "0s"},
			{"gateway", "forget", "typo"},
		} {
			f.Run(badUsage, append(args, way)...)
		}
		f.Run(failed, "cancel", v1, way)

		wantText(t, f.Run(passed, "rollback", "shop", "--to", v1, way).Stdout(), "shop v1", "passed (back to "+v1+")")
		last := f.Releases()[0]
		wantList(t, "the targets", []string{last.Target, f.Report(passed, "report", last.Release, way).Target}, v1, v1)
	})
}

func TestApplyRefusesAnIDThatAskedForAnotherManifest(t *testing.T) {
	overBoth(t, func(t *testing.T, f *rig.Fleet, way string) {
		shop := f.App(idle)
		first := shop.Apply(passed, "v1", "--id", "build-7", way).Release
		wantList(t, "a retry's release", []string{shop.Apply(passed, "v1", "--id", "build-7", way).Release}, first)
		wantText(t, shop.Start("apply", "v2", "--id", "build-7", way).Exits(failed).Stderr(), "with other data", first)
		if releases := f.Releases(); len(releases) != 1 {
			t.Errorf("the releases are %+v, want one", releases)
		}
	})
}

func TestAPublisherHearsThatItsIDWasUsedForOtherData(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	nc, err := nats.Connect(f.Setting("DROVER_NATS"))
	rig.Check(t, err)
	defer nc.Close()
	client, err := events.NewClient(nc)
	rig.Check(t, err)
	// The second is the first in other words. All come within JetStream's duplicate window.
	for _, text := range []string{
		`{"app": "shop", "resources": {"web": {"command": "a", "replicas": 0}}}`,
		`{"resources": {"web": {"replicas": 0, "command": "a", "kind": "service"}}, "app": "shop"}`,
		`{"app": "shop", "resources": {"web": {"command": "b", "replicas": 0}}}`,
	} {
		rig.Check(t, client.Publish(t.Context(), events.New("/ci", "1", time.Now(), events.ManifestChanged{App: "shop", Manifest: json.RawMessage(text)})))
	}
	var refusals string
	rig.Await(t, "a refusal", func() bool {
		refusals = f.Run(passed, "events", "--type", "message.refused", "--json").Stdout()
		return refusals != ""
	})
	first, _, _ := strings.Cut(refusals, "\n")
	var refusal struct{ Data events.MessageRefused }
	rig.Check(t, json.Unmarshal([]byte(first), &refusal))
	wantText(t, refusal.Data.Reason, "with other data")
	refused := events.Subscription{FromSequence: refusal.Data.Sequence, StopAtEnd: true}
	rig.Check(t, client.Subscribe(t.Context(), refused, func(e events.Event) error {
		if e.Sequence == refusal.Data.Sequence {
			wantText(t, string(e.Data), `"command":"b"`)
		}
		return nil
	}))
}
