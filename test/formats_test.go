package test

import (
	"archive/zip"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

var newFixture = flag.String("new-fixture", "", "have TestStoredFleets first store this version's formats under a `NAME`")

const fixtures = "testdata/formats"

// These are what each fixture was made of, and so can never change.
const (
	storedShop = `app: shop
vars: {tag: v1}
version: ${var.tag}
resources:
  migrate: {kind: job, command: [puppet, job, "${var.tag}"]}
  worker: {command: sleep 100000, min_uptime: 10ms, stop: {grace: 1s}}
  web:
    command: [puppet, serve, "${var.tag}"]
    artifact: ./dist
    depends_on: [migrate]
    ports: {http: {route: /, checks: [{http: {path: /health}}]}}
`
	storedInfra = `app: infra
vars: {tag: small}
resources:
  db:
    script: {create: cloud.sh, observe: cloud.sh, update: cloud.sh, destroy: cloud.sh}
    env: {SIZE: "${var.tag}"}
`
)

// TestStoredFleets starts from what earlier versions have stored. A fixture is
// never made again or removed: when a format changes, add one with -new-fixture.
func TestStoredFleets(t *testing.T) {
	t.Parallel()
	if *newFixture != "" {
		storeFixture(t, filepath.Join(fixtures, *newFixture+".zip"))
	}
	paths, _ := filepath.Glob(fixtures + "/*.zip")
	if len(paths) == 0 {
		t.Fatal("there are no fixtures")
	}
	// They take turns, since a fixture's instances have their ports on record.
	for _, path := range paths {
		t.Run(filepath.Base(path)+"/folder", func(t *testing.T) {
			f := unpackFixture(t, path)
			if worker := runFixture(t, f); worker != f.Read("worker") {
				t.Errorf("the worker is %s, and was %s", worker, f.Read("worker"))
			}
		})
		t.Run(filepath.Base(path)+"/backup", func(t *testing.T) {
			f := unpackFixture(t, path)
			f.Run(passed, "restore", "backup.zip", "--yes")
			runFixture(t, f)
		})
	}
}

func unpackFixture(t *testing.T, path string) *rig.Fleet {
	archive, err := zip.OpenReader(path)
	rig.Check(t, err)
	defer archive.Close()
	f := rig.New(t)
	rig.Check(t, os.CopyFS(f.Dir, archive))
	return f
}

// runFixture brings a stored fleet up as after a reboot, and returns its worker's id.
func runFixture(t *testing.T, f *rig.Fleet) string {
	token := f.Read(".drover/token")
	up := f.Up(1)
	host, tunnel := joinTunnelled(f)
	f.AwaitStatus("any recovery to end", func(s client.Status) bool {
		return !slices.ContainsFunc(s.Alerts, func(a planning.Alert) bool { return a.Kind == "restored" })
	})
	worker := awaitWorker(f)
	wantNoChange(t, f.App(storedShop).Start("plan", "v2").Exits(passed), "migrate", "web", "worker")
	wantVerdict(t, f.Report(passed, "report", f.Read("release")), events.Passed)
	wantText(t, f.Run(passed, "webhook", "list").Stdout(), "chat")
	f.Run(passed, "releases", "--api", f.Setting("DROVER_API"), "--token", token)
	wantText(t, f.Run(passed, "subscriber", "list").Stdout(), "audit")
	f.Report(passed, "rollback", "shop")
	f.AwaitRoute(f.Gateway(), "v1")
	wantList(t, "jobs", f.Journal("migrate"))
	wantStoredHolds(t, f)
	wantStoredServers(t, cloud{f, t})

	for _, complaint := range []string{"corrupt", "damaged", "cannot use", "newer Drover"} {
		if strings.Contains(up.Stderr()+host.Stderr()+tunnel.Stderr(), complaint) {
			t.Errorf("something stored could not be read: %q is in the log", complaint)
		}
	}
	rig.Check(t, filepath.WalkDir(filepath.Join(f.Dir, ".drover/hosts"), func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Ext(path) == ".corrupt" {
			t.Errorf("%s was set aside", path)
		}
		return nil
	}))
	return worker
}

func joinTunnelled(f *rig.Fleet) (host, tunnel *rig.Process) {
	return f.Join("nat", "--tunnel"), f.Serve("tunnel", "--host", "nat")
}

func wantStoredHolds(t *testing.T, f *rig.Fleet) {
	status := f.Status()
	wantList(t, "cordons", cordonOwners(status, "nat"), "reboots")
	if !slices.ContainsFunc(status.Hosts, func(h client.Host) bool { return h.Name == "nat" && h.Paused }) {
		t.Errorf("the pause is gone: %+v", status.Hosts)
	}
}

// wantStoredServers checks that a rehearsal's leftover is deleted, and that the real
// server is known for the one that was made.
func wantStoredServers(t *testing.T, c cloud) {
	rehearsal := c.Report(passed, "report", c.Read("rehearsal"))
	if left := rehearsal.Cleanup.Left; len(left) != 1 || left[0].Kind != "remote" {
		t.Errorf("the rehearsal's cleanup is %+v", rehearsal.Cleanup)
	}
	rig.Await(t, "the rehearsal's copy to go", func() bool { return c.Start("status", rehearsal.TemporaryApp).Wait() == badUsage })
	c.App(storedInfra).Apply(passed, "medium")
	c.wantCalls("destroy db large", "update db medium")
	wantList(t, "servers", c.glob("cloud/db-*"), c.Read("server"))
}

func awaitWorker(f *rig.Fleet) (id string) {
	f.AwaitStatus("the worker to run", func(s client.Status) bool {
		for _, i := range s.Instances {
			if i.Resource == "worker" && i.State == events.InstanceRunning {
				id = i.ID
			}
		}
		return id != ""
	})
	return id
}

// storeFixture makes a fleet that has each kind of record. It needs Docker.
func storeFixture(t *testing.T, path string) {
	c := newCloud(t)
	f := c.Fleet
	up := f.Up(1)
	f.Write("dist/build", "1")
	f.Run(passed, "subscriber", "add", "audit")
	// It is about an app that has no events, so nothing is ever sent.
	f.Run(passed, "webhook", "add", "chat", "http://127.0.0.1:9/", "--app", "none")
	shop := f.App(storedShop)
	shop.Apply(passed, "v1")
	f.Write("release", shop.Apply(passed, "v2", "--wait-drained").Release)
	f.Write("worker", awaitWorker(f))
	storeContainer(t, f)
	storeServers(c)
	host, tunnel := joinTunnelled(f)
	f.Run(passed, "pause", "nat")
	f.Run(passed, "cordon", "nat", "--owner", "reboots", "--ttl", "876000h")
	f.Run(passed, "backup", "backup.zip")
	tunnel.Kill()
	host.Kill()
	table := f.Read(".drover/gateways/local/table.json")
	up.Signal(syscall.SIGTERM).Exits(passed)
	// A gateway that signs off deletes its table.
	f.Write(".drover/gateways/local/table.json", table)
	packFixture(t, f, path, ".drover", "backup.zip", "dist", "cloud", "cloud.sh", "release", "worker", "server", "rehearsal")
}

// storeContainer pulls an image and runs it as a job, so that the fixture's readers need no engine.
func storeContainer(t *testing.T, f *rig.Fleet) {
	engine := dockertest.Connect(t)
	image, _ := engine.Registry("").Push("v1", dockertest.Shell(t))
	f.App(fmt.Sprintf(`{app: %s, vars: {tag: v1}, resources: {once: {kind: job, image: %q, command: [/bin/sh, -c, ":"]}}}`,
		engine.Name, image)).Apply(passed, "v1")
}

// storeServers makes a remote object, and a rehearsal that has yet to delete its own.
func storeServers(c cloud) {
	infra := c.App(storedInfra)
	infra.Apply(passed, "small")
	c.Write("server", c.glob("cloud/db-*")[0])
	c.Write("db.locked", "")
	c.Write("rehearsal", rehearse(infra, failed, "large", "--yes", "--cleanup-timeout", "1s").Release)
}

func packFixture(t *testing.T, f *rig.Fleet, path string, roots ...string) {
	rig.Check(t, os.MkdirAll(fixtures, 0o755))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	rig.Check(t, err)
	defer file.Close()
	archive, folder := zip.NewWriter(file), os.DirFS(f.Dir)
	for _, root := range roots {
		rig.Check(t, fs.WalkDir(folder, root, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_, err = archive.Create(name + "/")
			}
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content := f.Read(name)
			if strings.Contains(content, f.Dir) {
				t.Errorf("%s names the folder that it is in", name)
			}
			w, err := archive.Create(name)
			if err == nil {
				_, err = w.Write([]byte(content))
			}
			return err
		}))
	}
	rig.Check(t, archive.Close())
}
