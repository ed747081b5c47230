package test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/drover-fleet/drover/internal/testkit/runpodtest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

// An account is a fleet whose RunPod is a fake.
type account struct {
	cloud
	fake *runpodtest.Server
}

func newAccount(t *testing.T) account {
	a := account{cloud{rig.New(t), t}, runpodtest.Start(t)}
	for name, value := range a.fake.Settings() {
		a.Setenv(name, value)
	}
	return a
}

// wantWrites checks the calls that changed something since it was last used.
func (a account) wantWrites(want ...string) {
	a.t.Helper()
	wantSet(a.t, "writes", a.fake.TakeWrites(), want...)
}

func (a account) endpoint(name string) runpodtest.Endpoint {
	a.t.Helper()
	all := a.fake.Endpoints(name)
	if len(all) != 1 {
		a.t.Fatalf("%d endpoints are named %s, want one", len(all), name)
	}
	return all[0]
}

// awaitCalls waits for a call on a route about each of these endpoints.
func (a account) awaitCalls(route string, names ...string) {
	a.t.Helper()
	for _, name := range names {
		rig.Await(a.t, route+" about "+name, func() bool {
			return slices.ContainsFunc(a.fake.Calls(route), func(c runpodtest.Call) bool { return c.Name == name })
		})
	}
}

// endpoints returns a manifest of queues whose image has the tag.
func endpoints(names ...string) string {
	text := "app: talk\nvars: {tag: v1}\nresources:\n"
	for _, name := range names {
		text += "  " + name + `: {image: "talk:${var.tag}", runpod: {gpu: {pools: [ADA_24]}}}` + "\n"
	}
	return text
}

func TestEndpointsAreWatchedAndReplaced(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	up := a.Up(1, "--remote-interval", "200ms")
	const caller = `resources: {caller: {depends_on: [model], env: {MODEL: "${resources.model.outputs.url}"}}}`
	a.fake.Fail(runpodtest.Fault{Route: runpodtest.Create, Status: http.StatusTooManyRequests, RetryAfter: "1"})
	a.App(endpoints("model", "caller"), caller).Apply(passed, "v1")
	a.wantWrites("POST talk-model", "POST talk-model", "POST talk-caller")
	old := a.endpoint("talk-model")

	// What RunPod does by itself is reported, and put right only when that is asked for.
	health := rig.Subscribe[events.HealthChanged](a.Fleet, "drover.health.changed.*.talk.model")
	a.fake.Edit(old.ID, func(e *runpodtest.Endpoint) { e.WorkerStatus, e.Workers.Max = "UNHEALTHY", 2 })
	change := health.Next()
	for change.From != events.Healthy { // The events of its startup may still be on their way.
		change = health.Next()
	}
	if change.To != events.Unhealthy || change.URL != a.fake.URL(old) {
		t.Errorf("got %+v, want it unhealthy", change)
	}
	a.fake.Edit(old.ID, func(e *runpodtest.Endpoint) { e.WorkerStatus = "" })
	if change := health.Next(); change.To != events.Healthy {
		t.Errorf("got %+v, want it healthy", change)
	}
	a.awaitAlert("drift", "model", "workers.max is 2, not 3")
	a.wantWrites()
	a.Run(passed, "restart", "talk/model")
	a.wantWrites(`PATCH talk-model {"workers":{"max":3}}`)

	// No patch changes the type. The old one stays while its jobs cannot be counted.
	a.fake.Edit(old.ID, func(e *runpodtest.Endpoint) { e.Uncounted = true })
	a.App(endpoints("model", "caller"), caller, "resources: {model: {runpod: {type: load-balancer}}}").Apply(passed, "v1")
	a.AwaitBlocked("cannot be counted")
	both := a.fake.Endpoints("talk-model")
	if len(both) != 2 || a.endpoint("talk-caller").Env["MODEL"] != a.fake.URL(both[1]) {
		t.Fatalf("the caller has %v, and the models are %+v", a.endpoint("talk-caller").Env, both)
	}
	a.fake.Edit(old.ID, func(e *runpodtest.Endpoint) { e.Uncounted = false })
	a.awaitCalls(runpodtest.Delete, "talk-model")
	wantNoText(t, up.Output()+a.Run(passed, "events", "--since", "all", "--json").Stdout(), runpodtest.Key)
	wantList(t, "the model", []string{a.endpoint("talk-model").ID}, both[1].ID)
}

func TestAWarmLoadBalancerGoesColdToDrain(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.Up(1, "--remote-interval", "200ms")
	const warm = "resources: {front: {runpod: {type: load-balancer, workers: {min: 2}}}}"
	const cool, warmUp = `PATCH talk-front {"workers":{"min":0}}`, `PATCH talk-front {"workers":{"min":2}}`
	with, without := a.App(endpoints("model", "front"), warm), a.App(endpoints("model"))
	with.Apply(passed, "v1")
	a.wantWrites("POST talk-model", "POST talk-front")
	id := a.endpoint("talk-front").ID
	a.fake.Edit(id, func(e *runpodtest.Endpoint) { e.LifecycleOnly, e.Running = true, 1 })
	awaitWarm := func(want int) {
		rig.Await(t, fmt.Sprint("workers.min to be ", want), func() bool { return a.endpoint("talk-front").Workers.Min == want })
	}

	// A request holds it up, and meanwhile it is wanted again.
	without.Begin("v1")
	awaitWarm(0)
	with.Apply(passed, "v1")
	awaitWarm(2)
	a.wantWrites(cool, warmUp)

	a.fake.Edit(id, func(e *runpodtest.Endpoint) { e.Running = 0 })
	without.Apply(passed, "v1")
	a.awaitCalls(runpodtest.Delete, "talk-front")
	if a.wantWrites(cool, "DELETE talk-front"); a.fake.Cancelled() != 0 {
		t.Errorf("%d requests were cut", a.fake.Cancelled())
	}
}

func TestNoCrashOrLostAnswerMakesASecondEndpoint(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.Up(0, "--silent-after", "10m")
	join := func() *rig.Process { return a.Join("ops", "--drivers", "runpod", "--remote-look", "500ms") }
	host := join()
	theirs := []string{a.fake.Add("talk-unsent", nil), a.fake.Add("talk-unheard", map[string]string{"DROVER_MARK": "another"})}

	// It is killed before any create.
	mend := a.fake.Fail(runpodtest.Fault{Route: runpodtest.List, Hang: true, Times: -1})
	release := a.App(endpoints("unsent", "unheard", "unread", "dropped", "broken", "hidden")).Begin("v1")
	a.awaitCalls(runpodtest.List, "")
	host.Kill()
	mend()

	// It is killed before one create takes effect, before another's answer, and before a
	// third is read back. Three more lose their answers, and one of those is in no list.
	for _, fault := range []runpodtest.Fault{
		{Route: runpodtest.Create, Name: "talk-unsent", Hang: true},
		{Route: runpodtest.Create, Name: "talk-unheard", Hang: true, Late: true},
		{Route: runpodtest.Get, Name: "talk-unread", Hang: true},
		{Route: runpodtest.Create, Name: "talk-dropped", Drop: true, Late: true},
		{Route: runpodtest.Create, Name: "talk-broken", Status: http.StatusBadGateway, Late: true},
		{Route: runpodtest.Create, Name: "talk-hidden", Drop: true, Late: true},
	} {
		a.fake.Fail(fault)
	}
	a.fake.Unlist("talk-hidden")
	host = join()
	a.awaitCalls(runpodtest.Create, "talk-unsent", "talk-unheard", "talk-hidden")
	a.awaitCalls(runpodtest.Get, "talk-unread", "talk-dropped", "talk-broken")
	host.Kill()
	host = join()

	unsent := a.awaitAlert("blocked", "unsent", "the provisioner stopped", "drover resolve")
	hidden := a.awaitAlert("blocked", "hidden", "has not been found")
	a.wantWrites("POST talk-unsent", "POST talk-unheard", "POST talk-unread", "POST talk-dropped", "POST talk-broken", "POST talk-hidden")
	a.Run(passed, "resolve", unsent.Instance, "--as", "exists", "--id", theirs[0])
	a.awaitAlert("blocked", "unsent", theirs[0], "does not bear")
	a.Run(passed, "resolve", unsent.Instance, "--as", "absent")
	a.Run(passed, "resolve", hidden.Instance, "--as", "exists", "--id", a.endpoint("talk-hidden").ID)
	end := a.Report(passed, "wait", release)
	a.wantWrites("POST talk-unsent")

	ids := func() (ids []string) {
		for _, e := range a.fake.Endpoints() {
			ids = append(ids, e.ID)
		}
		return ids
	}
	known := slices.Clone(theirs)
	for _, i := range end.FinalInventory {
		known = append(known, i.Outputs["id"])
	}
	if wantSet(t, "endpoints", ids(), known...); len(known) != 8 {
		t.Errorf("the endpoints are %v, want six and two of another's", known)
	}
	a.Run(passed, "destroy", "talk", "--yes")
	wantList(t, "endpoints", ids(), theirs...)

	// With no endpoint left, the host needs neither the driver nor the key.
	host.Kill()
	a.Setenv("DROVER_RUNPOD_KEY", "")
	a.Join("ops")
}
