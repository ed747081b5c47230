package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

// ledger has a process that adds its tag to data/rows as it starts.
const ledger = `app: shop
vars: {tag: v1}
resources:
  db:
    command: 'mkdir -p data; echo ${var.tag} >> data/rows; exec sleep 600'
    checks: [{exec: {command: 'grep -q ${var.tag} data/rows'}}]
`

func TestAProcessKeepsItsVolumeAndARehearsalDeletesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 2)
	layers := []string{ledger, `resources: {db: {volumes: ["data:./data"]}}`}
	shop := f.App(layers...)
	shop.Apply(passed, "v1")
	shop.Apply(passed, "v2")
	wantText(t, f.App(append(layers, "resources: {db: {hosts: [local-2]}}")...).Start("plan", "v2").Exits(failed).Stderr(), "has volumes there")

	wantCopyGone(t, f, rehearse(shop, passed, "v3"))
	f.Run(passed, "destroy", "shop", "--yes")
	shop.Apply(passed, "v4")

	volumes, err := filepath.Glob(filepath.Join(f.Dir, ".drover/hosts/*/provisioner/volumes/*"))
	rig.Check(t, err)
	wantList(t, "the apps with volumes", volumes, filepath.Join(f.Dir, ".drover/hosts/local-1/provisioner/volumes/shop"))
	rows, err := os.ReadFile(filepath.Join(volumes[0], "data/rows"))
	rig.Check(t, err)
	wantText(t, string(rows), "v1\nv2\nv4\n")
}

func TestAProcessFindsItsFilesAfterCtrlCAndAReleaseSaysWhereTheyWent(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	up := f.Up(1)
	// There are more replicas than a host keeps stopped instances of.
	shop := f.App(ledger, "resources: {db: {replicas: 4, rollout: {batch: 4}}}")
	shop.Apply(passed, "v1")
	up.Signal(syscall.SIGINT).Exits(passed)
	f.Up(1)
	rig.Await(t, "each replica to add to the rows that it had", func() bool {
		files, _ := filepath.Glob(filepath.Join(f.Dir, ".drover/hosts/local-1/provisioner/instances/*/work/data/rows"))
		return len(files) == 4 && !slices.ContainsFunc(files, func(file string) bool {
			rows, _ := os.ReadFile(file)
			return string(rows) != "v1\nv1\n"
		})
	})

	r := f.App(ledger, "resources: {db: {replicas: 3, rollout: {batch: 3}}}").Apply(passed, "v1", "--wait-drained")
	stop := r.Actions[slices.IndexFunc(r.Actions, func(a events.Action) bool { return a.Details.Step == events.StepStop })]
	wantText(t, stop.Description, "it wrote data/rows", stop.Details.Written.Folder)
	wantText(t, f.Run(passed, "report", r.Release).Stdout(), "data/rows", stop.Details.Instance+"/kept")
	rows, err := os.ReadFile(filepath.Join(stop.Details.Written.Folder, "data/rows"))
	rig.Check(t, err)
	wantText(t, string(rows), "v1\nv1\n")
}

func TestAnEphemeralRunnerIsReleasedHoweverShortItsJobs(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	const runner = `app: ci
vars: {tag: v1}
resources: {runner: {command: 'test ${var.tag} != broken && mkdir job', ephemeral: true, replicas: 2, min_uptime: 1h}}`
	ci := f.App(runner)
	ci.Apply(passed, "v1")
	ci.Apply(passed, "v2", "--wait-drained")
	wantVerdict(t, ci.Apply(failed, "broken"), events.Failed, "exited with code 1")

	unchecked := f.App(runner, "resources: {runner: {checks: [{exec: {command: 'false'}}], startup_timeout: 1s}}")
	wantVerdict(t, unchecked.Apply(failed, "v3"), events.Failed)
}

func TestAProcessWithNoGPUsSeesNoneAndThePlanSaysSo(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	f.Up(2, "--gpus", "2")
	app := f.App(`app: ml
vars: {tag: v1}
resources:
  model: {command: 'sleep 600', gpus: 1, min_uptime: 1ms}
  quiet: {command: 'sleep 600', hosts: [local-1], env: {CUDA_VISIBLE_DEVICES: ""}, min_uptime: 1ms}
  beside: {kind: job, hosts: [local-1], command: 'env | grep -x CUDA_VISIBLE_DEVICES='}
  nearby: {kind: job, hosts: [local-2], command: 'env | grep -x CUDA_VISIBLE_DEVICES='}`)
	warnings := rig.JSON[struct{ Warnings []string }](app.Start("plan", "v1").Exits(passed)).Warnings
	if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "beside has no gpus") {
		t.Errorf("the warnings are %q", warnings)
	}
	app.Apply(passed, "v1")
}
