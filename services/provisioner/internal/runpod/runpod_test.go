package runpod

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/testkit/runpodtest"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/remote"
)

// The property runs on a fixed seed, unless -rapid.seed gives another.
func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

const (
	onGPU    = "image: m:1, runpod: {gpu: {pools: [A, B]}}"
	balancer = "image: m:1, runpod: {type: load-balancer, cpu: [{flavor: cpu3c, vcpus: 2}], workers: {min: 1}}"
)

// An account is a driver, and the fake that it calls.
type account struct {
	*Driver
	*runpodtest.Server
	t *testing.T
}

func newAccount(t *testing.T) account {
	t.Helper()
	t.Parallel()
	fake := runpodtest.Start(t)
	d, err := Open(Settings{Key: runpodtest.Key, API: fake.API, QueueURL: fake.QueueURL, BalancerURL: fake.BalancerURL})
	if err != nil {
		t.Fatal(err)
	}
	return account{d, fake, t}
}

// request returns one for the resource shop-model, which has these fields.
func (a account) request(id, fields string) remote.Request {
	a.t.Helper()
	m, err := manifest.Parse(nil, manifest.File{Data: []byte("{app: shop, resources: {model: {" + fields + "}}}")})
	if err != nil {
		a.t.Fatalf("%s: %v", fields, err)
	}
	spec := m.Resources["model"]
	return remote.Request{App: "shop", Resource: "model", Mark: "mark-1", ID: id, Spec: spec, Env: spec.Env, Log: io.Discard}
}

// create makes an endpoint, and clears the fake's log.
func (a account) create(fields string) remote.Request {
	a.t.Helper()
	id, err := a.Create(a.t.Context(), a.request("", fields))
	if err != nil {
		a.t.Fatalf("%s: %v", fields, err)
	}
	a.TakeWrites()
	return a.request(id, fields)
}

func (a account) observe(r remote.Request) remote.Status {
	a.t.Helper()
	status, err := a.Observe(a.t.Context(), r)
	if err != nil {
		a.t.Fatal(err)
	}
	return status
}

// update returns the bodies of the patches that it took.
func (a account) update(r remote.Request) string {
	a.t.Helper()
	if err := a.Update(a.t.Context(), r); err != nil {
		a.t.Fatal(err)
	}
	return strings.TrimPrefix(strings.Join(a.TakeWrites(), "\n"), "PATCH shop-model ")
}

func TestCreateSendsEverySetting(t *testing.T) {
	a := newAccount(t)
	r := a.request("", `image: m:1, env: {A: b}, runpod: {gpu: {pools: [P], exclude: [X], count: 2, min_cuda: 12.8},
		workers: {min: 0, max: 0, idle_timeout: 1m}, scaling: {queue_delay: 1100ms}, data_centers: [D], network_volumes: [V],
		timeout: 1h, flashboot: priority, args: --fast, disk_gb: 40, ports: [80/http], registry: R}`)
	r.Secrets = map[string]string{"TOKEN": "hunter2"}
	if _, err := a.Create(t.Context(), r); err != nil {
		t.Fatal(err)
	}
	want := `{"type":"QUEUE","name":"shop-model","image":"m:1","args":"--fast","disk":40,"ports":["80/http"],` +
		`"env":{"A":"b","DROVER_MARK":"mark-1","TOKEN":"hunter2"},"registry":"R",` +
		`"gpu":{"pools":["P"],"excludedTypes":["X"],"count":2,"minCudaVersion":"12.8"},"workers":{"max":0,"idleTimeout":60},` +
		`"scaling":{"type":"QUEUE_DELAY","queueDelay":1.1},"dataCenterIds":["D"],"networkVolumes":["V"],"timeout":3600000,"flashboot":"PRIORITY_FLASHBOOT"}`
	if got := a.Calls(runpodtest.Create)[0].Body; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestUpdatePatchesOnlyWhatChanged(t *testing.T) {
	a := newAccount(t)
	id := a.create(onGPU).ID
	for _, step := range []struct{ fields, want string }{
		{"image: m:1, runpod: {gpu: {pools: [B, A]}}", ""},
		{"image: m:2, runpod: {gpu: {pools: [A, B]}}", `{"image":"m:2"}`},
		{"image: m:2, env: {A: b}, runpod: {gpu: {pools: [A, B]}}", `{"env":{"A":"b","DROVER_MARK":"mark-1"}}`},
		{"image: m:2, runpod: {gpu: {pools: [A, B]}, workers: {max: 9}}", `{"env":{"DROVER_MARK":"mark-1"},"workers":{"max":9}}`},
		{
			"image: m:2, runpod: {gpu: {pools: [A, B], exclude: [X], cuda: [12.4]}, workers: {max: 9}, registry: R, args: a}",
			`{"args":"a","registry":"R","gpu":{"pools":["A","B"],"excludedTypes":["X"],"allowedCudaVersions":["12.4"]}}`,
		},
		{
			"image: m:2, runpod: {gpu: {pools: [A], exclude: [X], min_cuda: 12.8}, workers: {max: 9}}",
			`{"args":"","registry":null,"gpu":{"pools":["A"],"excludedTypes":["X"],"allowedCudaVersions":[],"minCudaVersion":"12.8"}}`,
		},
	} {
		if got := a.update(a.request(id, step.fields)); got != step.want {
			t.Errorf("%s:\ngot  %s\nwant %s", step.fields, got, step.want)
		}
	}
}

// someFields draws a resource of the given type and family.
func someFields(t *rapid.T, endpointType string, compute []string) string {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	scaling := pick("", "scaling: {request_count: 2},", "workers: {min: 1, max: 5, idle_timeout: 1m},", "workers: {max: 0},")
	if endpointType == "queue" {
		scaling = pick(scaling, "scaling: {queue_delay: 700ms},")
	}
	image, template, _ := strings.Cut(pick("image: m:1,|", "image: m:2,|", "|template: "+runpodtest.Template+",", "image: m:1,|template: "+runpodtest.Template+","), "|")
	return fmt.Sprint(image, pick("", "env: {A: b},", "env: {A: '', FROM_TEMPLATE: no},"), " runpod: {type: ", endpointType, ",", template, scaling,
		pick("", "args: a,", "registry: R,", "ports: [22/tcp, 80/http],"), pick("", "data_centers: [D, E],", "network_volumes: [V],"),
		pick("", "flashboot: on,", "timeout: 5s,"), "disk_gb: ", pick("5, ", "50, "), pick(compute...), "}")
}

func TestAnUpdatedEndpointIsLikeANewOne(t *testing.T) {
	a := newAccount(t)
	rapid.Check(t, func(rt *rapid.T) {
		endpointType := rapid.SampledFrom([]string{"queue", "load-balancer"}).Draw(rt, "type")
		compute := rapid.SampledFrom([][]string{
			{"gpu: {pools: [A]}", "gpu: {pools: [A, B], exclude: [X], count: 2}", "gpu: {pools: [A], cuda: [12.1]}", "gpu: {pools: [A], min_cuda: 12.8}"},
			{"cpu: [{flavor: a, vcpus: 2}]", "cpu: [{flavor: a, vcpus: 4}, {flavor: b, vcpus: 2}]"},
		}).Draw(rt, "family")
		old, fresh := a.create(someFields(rt, endpointType, compute)), a.create(someFields(rt, endpointType, compute))
		defer a.Remove(old.ID)
		defer a.Remove(fresh.ID)
		updated := fresh
		updated.ID = old.ID
		a.update(updated)
		if again := a.update(updated); again != "" {
			rt.Fatalf("a second update sent %s", again)
		}
		if both := a.Endpoints(); !reflect.DeepEqual(both[0].Settings, both[1].Settings) {
			rt.Fatalf("updated %+v %+v\ncreated %+v %+v", both[0].Settings, both[0].GPU, both[1].Settings, both[1].GPU)
		}
	})
}

func TestOnlyTheMarkMakesAnEndpointOurs(t *testing.T) {
	a := newAccount(t)
	var foreign string
	for n := range 5 {
		foreign = a.Add("shop-model", map[string]string{"DROVER_APP": "shop", remote.MarkVariable: fmt.Sprint("other-", n)})
	}
	if id, err := a.Find(t.Context(), a.request("", onGPU)); !errors.Is(err, remote.ErrAbsent) {
		t.Fatalf("found %q, %v", id, err)
	}
	for id, want := range map[string]error{foreign: remote.ErrNotOurs, "gone": remote.ErrAbsent, "../x?": remote.ErrAbsent} {
		_, err := a.Observe(t.Context(), a.request(id, onGPU))
		if !errors.Is(err, want) || !errors.Is(a.Update(t.Context(), a.request(id, onGPU)), want) {
			t.Errorf("%s: got %v, want %v", id, err, want)
		}
	}
	if writes := a.TakeWrites(); len(writes) > 0 {
		t.Errorf("wrote %v", writes)
	}

	r := a.create(onGPU)
	a.Edit(r.ID, func(e *runpodtest.Endpoint) { e.Name = "renamed" })
	if id, err := a.Find(t.Context(), r); id != r.ID || len(a.Calls(runpodtest.List)) != 3 {
		t.Errorf("found %q, %v in %d pages, want %s on the third", id, err, len(a.Calls(runpodtest.List)), r.ID)
	}
	repair := a.Fail(runpodtest.Fault{Route: runpodtest.List, Status: 404, Detail: "no such route", Times: -1})
	if _, err := a.Find(t.Context(), r); err == nil || errors.Is(err, remote.ErrAbsent) {
		t.Errorf("a list that cannot be read gives %v", err)
	}
	repair()
	clone := a.Add("clone", map[string]string{remote.MarkVariable: r.Mark})
	if _, err := a.Find(t.Context(), r); err == nil || !strings.Contains(err.Error(), r.ID+", "+clone) {
		t.Errorf("two with one mark give %v", err)
	}
	for range 2 {
		if err := a.Delete(t.Context(), r); err != nil || len(a.Endpoints()) != 6 {
			t.Errorf("a delete gives %v, and leaves %d", err, len(a.Endpoints()))
		}
	}
}

func TestDriftIsNamedWithoutValuesOfVariables(t *testing.T) {
	a := newAccount(t)
	r := a.create(onGPU)
	if status := a.observe(r); len(status.Drift) > 0 || !maps.Equal(status.Outputs, map[string]string{"url": a.URL(a.Endpoints()[0])}) {
		t.Errorf("a new endpoint is %+v", status)
	}
	a.Edit(r.ID, func(e *runpodtest.Endpoint) {
		e.Workers.Max, e.Env = 2, map[string]string{remote.MarkVariable: r.Mark, "TOKEN": "hunter2"}
	})
	if got, want := a.observe(r).Drift, []string{"env.TOKEN differs", "workers.max is 2, not 3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if writes := a.TakeWrites(); len(writes) > 0 {
		t.Errorf("wrote %v", writes)
	}
}

func TestBusyIsNeverZeroForWantOfACount(t *testing.T) {
	a := newAccount(t)
	queue, front := a.create(onGPU), a.create(balancer)
	for r, want := range map[*remote.Request]int{&queue: 5, &front: 2} {
		if got, err := a.Busy(t.Context(), *r); got != 0 || err != nil {
			t.Errorf("idle: got %d, %v", got, err)
		}
		a.Edit(r.ID, func(e *runpodtest.Endpoint) { e.Queued, e.Running = 3, 2 })
		if got, err := a.Busy(t.Context(), *r); got != want || err != nil {
			t.Errorf("got %d, %v, want %d", got, err, want)
		}
	}
	a.Edit(queue.ID, func(e *runpodtest.Endpoint) { e.Uncounted = true })
	a.Fail(runpodtest.Fault{Route: runpodtest.Workers, Status: 500})
	for _, r := range []remote.Request{queue, front} {
		if got, err := a.Busy(t.Context(), r); err == nil {
			t.Errorf("%s: got %d, want an error", r.Spec.RunPod.Type, got)
		}
	}
}
