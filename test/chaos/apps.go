package chaos

import (
	"fmt"
	"regexp"
	"time"

	"github.com/drover-fleet/drover/test/rig"
	"github.com/drover-fleet/drover/test/stage"
)

// Shop drains by the gateways' counts, rolls start-first, and has an artifact to
// upload and fetch. It wants a number of replicas, which are replaced when their
// host is lost.
const shop = `
app: shop
vars: {tag: v1}
version: ${var.tag}
resources:
  web:
    command: [puppet, serve, "${var.tag}"]
    artifact: ./dist
    replicas: %d
    ports: {http: {route: /, checks: [{http: {path: /health}, interval: 2s}]}}
    stop: {grace: 500ms}
`

// Mill drains by leases, rolls stop-first, and has a job to run once for each tag.
const mill = `
app: mill
vars: {tag: v1}
version: ${var.tag}
resources:
  migrate:
    kind: job
    command: [puppet, job, "${var.tag}"]
  worker:
    command: [puppet, serve, "${var.tag}"]
    depends_on: [migrate]
    replicas: each
    ports: {http: {checks: [{http: {path: /health}}]}}
    drain: {leases: true}
    rollout: {order: stop-first}
`

// badTag is a release that crashes, and has to be rolled back.
const badTag = "bad"

// Deploy releases v1 of both apps, and sets their puppets to work and to watch.
func (f *Fleet) Deploy() (shopApp, millApp rig.App) {
	f.t.Helper()
	f.Cue(stage.Toil)
	f.Cue(stage.Unique)
	f.Cue(stage.Sole, "worker")
	f.Cue(stage.Crash, badTag)
	f.Write("dist/tag", "v1")
	shopApp, millApp = f.App(fmt.Sprintf(shop, len(f.Parts[Host]))), f.App(mill)
	f.release("v1", shopApp, millApp)
	return shopApp, millApp
}

// release takes the apps to a tag, all at once. It repeats an apply that ends
// partial, as when this machine is busy enough to make a host seem silent.
func (f *Fleet) release(tag string, apps ...rig.App) {
	f.t.Helper()
	const partial = 3
	var applies []*rig.Process
	for _, app := range apps {
		applies = append(applies, app.Start("apply", tag))
	}
	for n, apply := range applies {
		rig.Await(f.t, "a release of "+tag+" that leaves out no host", func() bool {
			if apply.Wait() != partial {
				return true
			}
			apply = apps[n].Start("apply", tag)
			return false
		})
		apply.Exits(0)
	}
}

// A pipeline releases one app again and again, as CI would. It stops following a
// release that takes long, and the next one then overtakes it.
type pipeline struct {
	fleet *Fleet
	app   rig.App
	// tag returns the tag of the nth release.
	tag     func(n int) string
	applies int
	apply   *rig.Process
	due     time.Time
	// accepted holds the releases that apply named, and so that the fleet had stored.
	accepted []string
	// interrupted is true from a fault of the store until an apply has passed. A recovery
	// leaves a release where it stood, for the next to finish.
	interrupted bool
	// mending is true if the apply under way began after that fault.
	mending bool
}

// tend begins the next release if it is due.
func (p *pipeline) tend() {
	if p.apply != nil && !p.apply.Running() {
		p.collect()
	}
	if p.apply == nil && time.Now().After(p.due) {
		p.applies++
		p.mending = p.interrupted
		p.apply = p.app.Start("apply", p.tag(p.applies), "--timeout", "20s")
	}
}

var releaseID = regexp.MustCompile("(?:\"release\": *\"|`drover wait )([\\w-]+)")

// collect waits for the apply that is under way, if any.
func (p *pipeline) collect() {
	if p.apply == nil {
		return
	}
	const unreachable = 4
	code := p.apply.Wait()
	if id := releaseID.FindStringSubmatch(p.apply.Output()); id != nil {
		p.accepted = append(p.accepted, id[1])
	} else if code != unreachable {
		p.fleet.t.Errorf("%s named no release, and exited with %d: %s", p.apply, code, p.apply.Stderr())
	} else {
		p.fleet.t.Logf("not accepted: %s", p.apply.Stderr())
	}
	p.interrupted = p.interrupted && (!p.mending || code != 0)
	p.apply, p.due = nil, time.Now().Add(time.Second)
}

// catchUp does what an operator is told to do after a recovery, unless an apply has done it.
func (p *pipeline) catchUp() {
	if p.interrupted {
		p.fleet.release("again", p.app)
	}
}
