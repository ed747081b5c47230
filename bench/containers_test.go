package bench

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	moby "github.com/moby/moby/client"

	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/test/rig"
)

// rollPatience bounds a release, which on a busy machine outlasts [rig.Patience].
const rollPatience = 10 * time.Minute

// A deployment is containers of the app, and the tool that looks after them.
type deployment interface {
	// containers selects them in the engine.
	containers() moby.Filters
	// release begins a rolling release. The function that it returns reports
	// whether the tool has called the release done.
	release(tag string) (done func() bool)
}

// A rolling is a release under way, timed in the same way whichever tool makes it.
type rolling struct {
	began time.Time
	done  func() bool
	exits []func() time.Time
	// released is how long it took until the tool called it done.
	released time.Duration
}

func beginRolling(b *testing.B, engine *dockertest.Engine, d deployment, tag string) *rolling {
	b.Helper()
	r := &rolling{}
	for _, old := range listContainers(b, engine, d.containers()) {
		r.exits = append(r.exits, awaitExit(b, engine, old.ID))
	}
	r.began = time.Now()
	r.done = d.release(tag)
	return r
}

// awaitReleases waits until each tool has called its release done.
func awaitReleases(b *testing.B, all ...*rolling) {
	b.Helper()
	for pending := slices.Clone(all); len(pending) > 0; time.Sleep(50 * time.Millisecond) {
		pending = slices.DeleteFunc(pending, func(r *rolling) bool {
			done := r.done()
			if r.released = time.Since(r.began); r.released > rollPatience {
				b.Fatal("gave up waiting for a release")
			}
			return done
		})
	}
}

// replaced waits for the old containers of a release that is done, and returns how
// long it took until the last had exited too.
func (r *rolling) replaced() time.Duration {
	took := r.released
	for _, exited := range r.exits {
		took = max(took, exited().Sub(r.began))
	}
	return took
}

// listContainers returns those that are running.
func listContainers(b *testing.B, engine *dockertest.Engine, filters moby.Filters) []container.Summary {
	b.Helper()
	list, err := engine.ContainerList(b.Context(), moby.ContainerListOptions{Filters: filters})
	rig.Check(b, err)
	return list.Items
}

// awaitExit begins to wait for a container. The function that it returns waits for
// the time at which the engine told of its exit.
func awaitExit(b *testing.B, engine *dockertest.Engine, id string) func() time.Time {
	wait := engine.ContainerWait(b.Context(), id, moby.ContainerWaitOptions{})
	outcome := sync.OnceValues(func() (time.Time, error) {
		select {
		case <-wait.Result:
			return time.Now(), nil
		case err := <-wait.Error:
			return time.Time{}, err
		case <-time.After(rollPatience):
			return time.Time{}, fmt.Errorf("gave up waiting for container %s to exit", id)
		}
	})
	go outcome() //nolint:errcheck // It is kept for the call below.
	return func() time.Time {
		at, err := outcome()
		rig.Check(b, err)
		return at
	}
}

// wantRelease checks that exactly this many containers run, all with the tag.
func wantRelease(b *testing.B, engine *dockertest.Engine, filters moby.Filters, tag string, replicas int) {
	b.Helper()
	rig.Await(b, fmt.Sprint(replicas, " containers of ", tag), func() bool {
		running := listContainers(b, engine, filters)
		for _, c := range running {
			if c.Command != gracefulPath+" serve "+tag {
				return false
			}
		}
		return len(running) == replicas
	})
}

// A droverDeployment is released with `drover apply`, at Drover's defaults.
type droverDeployment struct {
	*rig.Fleet
	app    rig.App
	engine *dockertest.Engine
}

const containerApp = `app: %s
vars: {tag: v0}
resources:
  web:
    image: %q
    docker: {pull: never}
    command: [%s, serve, "${var.tag}"]
    replicas: %d
    ports: {http: {port: 80, route: /, checks: [{http: {path: /health}}]}}
`

func deployWithDrover(b *testing.B, engine *dockertest.Engine, image string, replicas int) droverDeployment {
	b.Helper()
	f := rig.Up(b, 1)
	app := f.App(fmt.Sprintf(containerApp, engine.Name, image, gracefulPath, replicas))
	app.Apply(0, "v0")
	return droverDeployment{f, app, engine}
}

func (d droverDeployment) containers() moby.Filters {
	return d.engine.App().Add("label", "drover.instance")
}

func (d droverDeployment) release(tag string) func() bool {
	apply := d.app.Start("apply", tag)
	return func() bool {
		if apply.Running() {
			return false
		}
		apply.Exits(0)
		return true
	}
}
