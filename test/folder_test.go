package test

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/test/rig"
)

const routedWeb = "resources: {web: {ports: {http: {route: /}}}}"

// damages are the ways in which a file is spoiled.
var damages = map[string]func(*testing.T, string){
	"emptied": func(t *testing.T, path string) { rig.Check(t, os.Truncate(path, 0)) },
	"halved":  cutInHalf,
}

func cutInHalf(t *testing.T, path string) {
	info, err := os.Stat(path)
	rig.Check(t, err)
	rig.Check(t, os.Truncate(path, info.Size()/2))
}

// smallFiles returns the files that hosts and gateways keep, apart from spare copies,
// logs and the instances' own.
func smallFiles(t *testing.T, f *rig.Fleet) (paths []string) {
	for _, top := range []string{"hosts", "gateways"} {
		rig.Check(t, filepath.WalkDir(filepath.Join(f.Dir, ".drover", top), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), ".") && filepath.Ext(path) != ".log" {
				paths = append(paths, path)
			}
			return err
		}))
	}
	return paths
}

func TestDamagedFilesLoseNoInstance(t *testing.T) {
	t.Parallel()
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := rig.New(t)
			up, host := f.Up(1), f.Join("other")
			shop := f.App(rig.Web, routedWeb)
			shop.Apply(passed, "v1")
			before := f.AwaitServing("web v1 local-1", "web v1 other")
			host.Kill()
			up.Kill()

			for _, path := range smallFiles(t, f) {
				damage(t, path)
			}
			f.Up(1)
			f.Join("other")
			wantList(t, "pids", pids(f.AwaitServing("web v1 local-1", "web v1 other")), pids(before)...)
			f.AwaitRoute(f.Gateway(), "v1")

			shop.Apply(passed, "v2", "--wait-drained")
			f.AwaitRoute(f.Gateway(), "v2")
			for _, host := range []string{"local-1", "other"} {
				wantList(t, host, f.Journal(host), "start web v1 "+host, "start web v2 "+host, "stop web v1 "+host)
			}
		})
	}
}

func TestACopyOfTheDataFolderIsRefused(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	up, host := f.Up(1), f.Join("other")
	f.App(rig.Web).Apply(passed, "v1")
	before := f.AwaitServing("web v1 local-1", "web v1 other")
	nats := f.Setting("DROVER_NATS")
	host.Kill()
	up.Kill()

	original, copied := filepath.Join(f.Dir, ".drover"), filepath.Join(f.Dir, "copy")
	rig.Must(t, "cp", "-a", original, copied)
	wantText(t, f.StartUp(1, "--dir", copied).Exits(failed).Stderr(), "is a copy of "+original)
	for _, services := range [][]string{{"provisioner", "--host", "other"}, {"gateway", "--name", "local"}} {
		serve := append([]string{"serve", "--dir", copied, "--nats", nats, "--addr", "127.0.0.1:0"}, services...)
		wantText(t, f.Run(failed, serve...).Stderr(), "is a copy of "+original)
	}

	// The running instances give the copy away even when the original is not where it was.
	renamed := filepath.Join(f.Dir, "renamed")
	rig.Check(t, os.Rename(original, renamed))
	wantText(t, f.StartUp(1, "--dir", copied).Exits(failed).Stderr(), "is a copy of "+renamed)
	rig.Check(t, os.Rename(renamed, original))

	f.Up(1)
	f.Join("other")
	wantList(t, "pids", pids(f.AwaitServing("web v1 local-1", "web v1 other")), pids(before)...)
}

func TestUpOutlastsDamageWithNoSpares(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows which supervisor a process has")
	}
	f := rig.New(t)
	up := f.Up(1)
	shop := f.App(rig.Web, routedWeb)
	shop.Apply(passed, "v1")
	up.Kill()

	for _, pattern := range []string{"gateways/local/*identity*", "hosts/*/provisioner/instances/*/*run.jsonl*"} {
		paths, _ := filepath.Glob(filepath.Join(f.Dir, ".drover", pattern))
		wantList(t, "the number of files like "+pattern, []int{len(paths)}, 2)
		for _, path := range paths {
			cutInHalf(t, path)
		}
	}
	f.Up(1)
	shop.Apply(passed, "v2", "--wait-drained")
	f.AwaitRoute(f.Gateway(), "v2")
	wantList(t, "journal", f.Journal(), "start web v1 local-1", "start web v2 local-1", "stop web v1 local-1")
}

func TestAMovedDataFolderKeepsItsInstances(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]string{
		"renamed":            "mv .drover moved",
		"to another disk":    "cp -a .drover moved && rm -r .drover",
		"back from a backup": "cp -a .drover backup && rm -r .drover && cp -a backup .drover && ln -s .drover moved",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := rig.New(t)
			up := f.Up(1)
			shop := f.App(rig.Web)
			shop.Apply(passed, "v1")
			before := f.AwaitServing("web v1 local-1")
			up.Signal(syscall.SIGTERM).Exits(passed)

			rig.Must(t, "sh", "-c", `cd "$0" && `+move, f.Dir)
			f.Setenv("DROVER_DIR", "moved")
			f.Up(1)
			wantList(t, "pids", pids(f.AwaitServing("web v1 local-1")), pids(before)...)
			shop.Apply(passed, "v2", "--wait-drained")
			wantList(t, "journal", f.Journal(), "start web v1 local-1", "start web v2 local-1", "stop web v1 local-1")
		})
	}
}
