package planning_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A server is a remote object. One whose size is "bad" is never healthy.
type server struct {
	id, resource string
	env          map[string]string
	busy         bool
}

// A cloud is a planner whose two hosts look after servers.
type cloud struct {
	t      interface{ Fatalf(string, ...any) }
	state  *fleet.State
	now    time.Time
	byMark map[string]*server
	// calls lists each create, update and delete.
	calls []string
	// doubtful is true while no create has a known outcome.
	doubtful bool
	asked    uint64
	made     int
}

const servers = `
app: infra
vars: {size: small, zone: a, host: h1}
x-scripts: &scripts {create: s, observe: s, destroy: s, update: s, replace_on: [ZONE]}
x-bundle: &bundle {sha256: 00000000000000000000000000000000000000000000000000000000000000ab}
resources:
  db: {script: *scripts, artifact: *bundle, hosts: ["${var.host}"], env: {SIZE: "${var.size}", ZONE: "${var.zone}"}}
  front: {script: *scripts, artifact: *bundle, hosts: [h1], env: {ZONE: a, DB: "${resources.db.outputs.id}"}, depends_on: [db]}
`

func newCloud(t interface{ Fatalf(string, ...any) }) *cloud {
	c := &cloud{t: t, state: fleet.New(), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), byMark: map[string]*server{}}
	c.step(planning.Takeover{ReplaceAfter: time.Minute}, c.report("h1"), c.report("h2"))
	return c
}

func (c *cloud) report(host string) planning.HostReport {
	info := protocol.HostInfo{Identity: host, Drivers: []string{manifest.DriverScript}}
	return planning.HostReport{Host: host, Info: info, Observed: map[string]protocol.Observation{}}
}

func (c *cloud) step(inputs ...planning.Input) planning.Decision {
	decision := planning.Step(c.state, c.now, inputs...)
	holders := map[string]string{}
	for _, i := range c.state.Instances {
		if mark := i.Claim.Mark; mark != "" && !i.Claim.Passed {
			if holders[mark] != "" {
				c.t.Fatalf("%s and %s both hold %s", holders[mark], i.ID, mark)
			}
			holders[mark] = i.ID
		}
	}
	for mark, srv := range c.byMark {
		if holders[mark] == "" {
			c.t.Fatalf("nothing looks after %s, after %q", srv.id, c.calls)
		}
	}
	return decision
}

// apply releases the servers with variables given as K=V, and overlays.
func (c *cloud) apply(vars string, overlays ...string) (release string) {
	values, files := map[string]string{}, []manifest.File{{Data: []byte(servers)}}
	for pair := range strings.FieldsSeq(vars) {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	for _, overlay := range overlays {
		files = append(files, manifest.File{Data: []byte(overlay)})
	}
	m, err := manifest.Parse(values, files...)
	if err != nil {
		c.t.Fatalf("%v", err)
	}
	c.asked++
	event := events.Event{Source: "ci", ID: fmt.Sprint(c.asked), Sequence: c.asked}
	c.step(planning.Submit{App: m.App, Manifest: m, Event: event})
	return events.ReleaseID(event.Source, event.ID)
}

func (c *cloud) begin(kind events.ReleaseKind) (release string) {
	c.asked++
	release = fmt.Sprint("asked-", c.asked)
	c.step(planning.Begin{Release: release, Kind: kind, App: "infra"})
	return release
}

// heard returns the instances whose hosts are not silent.
func (c *cloud) heard() []*fleet.Instance {
	return slices.DeleteFunc(slices.Collect(fleet.Sorted(c.state.Instances)), func(i *fleet.Instance) bool { return c.state.Silent(i.Host) })
}

// settle lets hosts act until nothing changes, and then the release end.
func (c *cloud) settle() {
	for range 100 {
		moved := false
		for _, i := range c.heard() {
			moved = c.state.Instances[i.ID] != nil && c.tend(i) || moved
		}
		if c.now = c.now.Add(time.Second); !moved && len(c.step().Changes) == 0 {
			if c.now = c.now.Add(5 * time.Second); len(c.step().Changes) == 0 {
				return
			}
		}
	}
	c.t.Fatalf("it never comes to rest, after %q", c.calls)
}

// tend has an instance's host take one step, and reports whether that was news.
func (c *cloud) tend(i *fleet.Instance) bool {
	a, seen := c.state.Assignment(i), i.Observed
	switch srv := c.byMark[a.Claim.Mark]; {
	case a.Claim.Mark == "":
		seen.State = events.InstancePrepared
	case a.Claim.Passed:
		seen.State = events.InstanceStopped
	case srv == nil && c.doubtful && a.Claim.Resolution.Serial == 0:
		seen.State, seen.Run = events.InstanceBlocked, 1
		seen.Work = protocol.Work{Round: a.Round, State: protocol.WorkUnknown}
	case a.Want == protocol.WantStop && a.Spec.Script.Destroy == "faulty":
		seen.State, seen.Remote.Undeleted = events.InstanceStopping, "destroy is faulty"
	case a.Want == protocol.WantStop:
		if seen.State = events.InstanceStopped; srv != nil {
			if srv.busy && seen.Verdict.Started {
				c.t.Fatalf("%s was deleted while it was busy, after %q", srv.id, c.calls)
			}
			c.calls = append(c.calls, "delete "+srv.id)
			delete(c.byMark, a.Claim.Mark)
		}
	default:
		c.keep(a, &seen)
	}
	report := c.report(i.Host)
	report.Observed[i.ID] = seen
	return len(c.step(report).Changes) > 0
}

func (c *cloud) keep(a protocol.Assignment, seen *protocol.Observation) {
	srv := c.byMark[a.Claim.Mark]
	if a.Want == protocol.WantRun && seen.Remote.Outputs == nil {
		call := "update "
		if srv == nil {
			c.made++
			call, srv = "create ", &server{id: fmt.Sprint(a.Resource, c.made), resource: a.Resource}
		}
		srv.env = maps.Clone(a.Spec.Env)
		maps.Copy(srv.env, a.Inputs)
		c.byMark[a.Claim.Mark], c.calls = srv, append(c.calls, call+srv.id)
		seen.Remote.Outputs = map[string]string{"id": srv.id}
		seen.Verdict = protocol.Verdict{Run: 1, Health: events.Healthy, Started: true}
		if srv.env["SIZE"] == "bad" {
			seen.Verdict = protocol.Verdict{Run: 1, Health: events.Unhealthy, Reason: "it is bad"}
		}
	}
	seen.State, seen.Run, seen.Work = events.InstanceRunning, 1, protocol.Work{Round: a.Round, State: protocol.WorkOpen}
	if a.Quiet {
		if seen.Work.State = protocol.WorkIdle; srv != nil && srv.busy {
			seen.Work.State = protocol.WorkBusy
		}
	}
}

// of returns a resource's servers.
func (c *cloud) of(resource string) []*server {
	return slices.DeleteFunc(slices.Collect(fleet.Sorted(c.byMark)), func(srv *server) bool { return srv.resource != resource })
}

// expect lets all come to rest, and checks how a release stands and the calls since the last check.
func (c *cloud) expect(release string, status events.ReleaseStatus, calls ...string) {
	c.settle()
	if r := c.state.Release(release); r.Status != status || !slices.Equal(c.calls, calls) {
		c.t.Fatalf("it is %s (%s, waiting for %q) after %q, want %s after %q", r.Status, r.Reason, r.WaitingFor, c.calls, status, calls)
	}
	c.calls = nil
}
