package test

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	moby "github.com/moby/moby/client"

	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

// boxed is the manifest of the engine's app, whose web is an actor that answers
// with its tag.
func boxed(engine *dockertest.Engine, image string) string {
	return fmt.Sprintf(`app: %s
vars: {tag: v1}
resources:
  web:
    image: %q
    command: [%s, "serve=${var.tag}", await=15]
    ports: {http: {port: 80, route: /, checks: [{http: {path: /}}]}}
`, engine.Name, image, dockertest.ActorPath)
}

// awaitContainers waits until the engine has this many containers of its app,
// running or not, and returns them.
func awaitContainers(t *testing.T, engine *dockertest.Engine, count int) []container.Summary {
	t.Helper()
	var list moby.ContainerListResult
	rig.Await(t, fmt.Sprint(count, " containers"), func() bool {
		var err error
		list, err = engine.ContainerList(t.Context(), moby.ContainerListOptions{All: true, Filters: engine.App()})
		rig.Check(t, err)
		return len(list.Items) == count
	})
	return list.Items
}

func TestTagThatWasPushedAgainIsAChange(t *testing.T) {
	t.Parallel()
	engine := dockertest.Connect(t)
	registry := engine.Registry("")
	f := rig.Up(t, 1)
	build := func() string {
		return f.Run(passed, "exec", engine.Name+"/web", "--", dockertest.ActorPath, "show=/build").Stdout()
	}
	tag, first := registry.Push("latest", dockertest.Files{"/build": []byte("first")})
	app := f.App(boxed(engine, tag))
	app.Apply(passed, "v1")
	wantList(t, "the same image", app.Apply(passed, "v1").Diff.Unchanged, "web")

	_, second := registry.Push("latest", dockertest.Files{"/build": []byte("second")})
	wantList(t, "another image", app.Apply(passed, "v1", "--wait-drained").Diff.Changed, "web")
	wantList(t, "the release", []string{f.Status().Instances[0].Image, build()}, second, "second")
	f.Report(passed, "rollback", engine.Name, "--wait-drained")
	wantList(t, "the rollback", []string{f.Status().Instances[0].Image, build()}, first, "first")
}

func TestExecRunsInAContainer(t *testing.T) {
	t.Parallel()
	engine := dockertest.Connect(t)
	f := rig.Up(t, 1)
	f.App(boxed(engine, engine.Image("app", nil))).Apply(passed, "v1")

	cmd := exec.Command(f.Drover, "exec", engine.Name+"/web", "--", dockertest.ActorPath, "cat", "say=$DROVER_RESOURCE", "warn=careful", "exit=7")
	cmd.Stdin = strings.NewReader("from stdin\n")
	p := f.Exec(cmd).Exits(7)
	wantList(t, "output", []string{p.Stdout(), p.Stderr()}, "from stdin\nweb\n", "careful\n")
}

func TestDestroySparesContainersThatAreNotOurs(t *testing.T) {
	t.Parallel()
	engine := dockertest.Connect(t)
	image := engine.Image("app", nil)
	f := rig.Up(t, 1)
	f.App(boxed(engine, image)).Apply(passed, "v1")

	// It has the labels too, as a container of a `docker commit` would.
	ours := awaitContainers(t, engine, 1)[0]
	other, err := engine.ContainerCreate(t.Context(), moby.ContainerCreateOptions{
		Name:       ours.Names[0] + "x",
		Config:     &container.Config{Image: image, Cmd: []string{dockertest.ActorPath, "hang"}, Labels: maps.Clone(ours.Labels)},
		HostConfig: &container.HostConfig{NetworkMode: "none"},
	})
	rig.Check(t, err)
	_, err = engine.ContainerStart(t.Context(), other.ID, moby.ContainerStartOptions{})
	rig.Check(t, err)

	wantVerdict(t, f.Report(passed, "destroy", engine.Name, "--yes", "--wait-drained"), events.Passed)
	if left := awaitContainers(t, engine, 1)[0]; left.ID != other.ID || left.State != container.StateRunning {
		t.Errorf("what is left is %s, which is %s", left.Names, left.State)
	}
}

// brief is a container and a process that are quick to release: an engine takes
// longer to publish a port than to start a container.
const brief = `app: %s
vars: {tag: v1}
resources:
  box: {image: %q, command: [%s, say=hello, await=15], min_uptime: 1ms}
  side: {artifact: ./dist, command: [puppet, serve, "${var.tag}"], ports: {http: {}}, min_uptime: 1ms}
`

func TestDiskUseIsBoundedOverFiftyReleases(t *testing.T) {
	t.Parallel()
	const releases, padding = 50, 64 << 10
	engine := dockertest.Connect(t)
	registry := engine.Registry("")
	f := rig.Up(t, 1)
	// Each release has a new image and a new artifact.
	release := func(n int) {
		noise := make([]byte, padding)
		rand.Read(noise)
		f.Write("dist/noise", string(noise))
		image, _ := registry.Push(fmt.Sprint("v", n), dockertest.Files{"/noise": noise})
		f.App(fmt.Sprintf(brief, engine.Name, image, dockertest.ActorPath)).Apply(passed, "v1")
	}
	hostFolder := func() (files, bytes int64) {
		// Files come and go during the walk.
		_ = filepath.WalkDir(filepath.Join(f.Dir, ".drover/hosts"), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil {
				if info, err := entry.Info(); err == nil && !info.IsDir() {
					files, bytes = files+1, bytes+info.Size()
				}
			}
			return nil
		})
		return files, bytes
	}

	var earlyFiles, earlyBytes int64
	for n := range releases {
		if release(n); n == 14 {
			earlyFiles, earlyBytes = hostFolder()
		}
	}
	awaitContainers(t, engine, 1)
	// One image runs, three are those of stopped instances, and two are spare.
	rig.Await(t, "old images and files to go", func() bool {
		images, err := engine.ImageList(t.Context(), moby.ImageListOptions{Filters: engine.Made()})
		rig.Check(t, err)
		files, bytes := hostFolder()
		return len(images.Items) <= 6 && files <= earlyFiles+10 && bytes <= earlyBytes+2*padding
	})
	files, bytes := hostFolder()
	t.Logf("the host had %d files of %d bytes after 15 releases, and %d of %d after %d", earlyFiles, earlyBytes, files, bytes, releases)
}
