package test

import (
	"os"
	"path/filepath"
	"testing"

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
