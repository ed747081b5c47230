package manifest

import (
	"strings"
	"testing"
)

// endpoint returns a manifest whose resource api has these fields, and these runpod settings.
func endpoint(fields, settings string) string {
	if !strings.Contains(fields, "image:") {
		fields = "image: model, " + fields
	}
	if !strings.Contains(settings, "pu:") {
		settings = "gpu: {pools: [ADA_24]}, " + settings
	}
	return "{app: a, resources: {api: {runpod: {" + settings + "}, " + fields + "}}}"
}

func TestEndpointFaults(t *testing.T) {
	for _, tt := range []struct{ fields, settings, want string }{
		{"image: null", "", "image: missing; an endpoint needs an image or runpod.template"},
		{"image: Model", "", "image: want an image such as"},
		{"command: serve", "", "command: not for the runpod driver"},
		{"drain: {leases: true}", "", "drain.leases: not for the runpod driver"},
		{"stop: {grace: 1s}", "", "stop: not for the runpod driver"},
		{"kind: job", "", "kind: the runpod driver makes something that lasts"},
		{"replicas: 2", "", "replicas: want 0 or 1"},
		{"env: {DROVER_APP: b}", "", "env.DROVER_APP: DROVER_ variables mark"},

		{"", "cpu: []", "runpod: an endpoint has exactly one of gpu and cpu"},
		{"", "gpu: {pools: [A]}, cpu: [{flavor: a, vcpus: 2}]", "runpod: an endpoint has exactly one of gpu and cpu"},
		{"", "type: QUEUE", "runpod.type: want queue or load-balancer"},
		{"", "template: ''", "runpod.template: want an id"},
		{"", "gpu: {}", "runpod.gpu.pools: missing"},
		{"", "gpu: {pools: ['A,B']}", "runpod.gpu.pools[0]: want one pool"},
		{"", "gpu: {pools: [A], exclude: [-L40]}", "runpod.gpu.exclude[0]: want one card"},
		{"", "gpu: {pools: [A], count: 0}", "runpod.gpu.count: want a number from 1"},
		{"", "gpu: {pools: [A], min_cuda: 12}", "runpod.gpu.min_cuda: want a CUDA version"},
		{"", "gpu: {pools: [A], min_cuda: 12.1, cuda: [12.4]}", "runpod.gpu.min_cuda: give min_cuda or cuda"},
		{"", "cpu: [{flavor: cpu3c, vcpus: 1}]", "runpod.cpu[0].vcpus: want a power of two from 2"},
		{"", "cpu: [{flavor: cpu3c, vcpus: 6}]", "runpod.cpu[0].vcpus: want a power of two from 2"},
		{"", "cpu: [{vcpus: 2}]", "runpod.cpu[0].flavor: want a flavor"},
		{"", "type: load-balancer, scaling: {queue_delay: 4s}", "runpod.scaling.queue_delay: a load balancer has no queue"},
		{"", "scaling: {queue_delay: 400ms}", "runpod.scaling.queue_delay: must be at least 500ms"},
		{"", "scaling: {queue_delay: 1s, request_count: 1}", "runpod.scaling: give queue_delay or request_count"},
		{"", "scaling: {request_count: 0}", "runpod.scaling.request_count: want a number from 1"},
		{"", "scaling: {request_count: 1}, workers: {idle_timeout: 5s}", "runpod.workers.idle_timeout: RunPod takes none"},
		{"", "workers: {idle_timeout: 61m}", "runpod.workers.idle_timeout: want a whole number of seconds"},
		{"", "workers: {min: 2, max: 1}", "runpod.workers.max: want a number from 2"},
		{"", "timeout: 0s", "runpod.timeout: want a whole number of milliseconds"},
		{"", "timeout: 4999ms", "runpod.timeout: want a whole number of milliseconds, from 5s"},
		{"", "timeout: 168h1s", "runpod.timeout: want a whole number of milliseconds, from 5s to 168h"},
		{"", "disk_gb: 0", "runpod.disk_gb: want a number from 1"},
		{"", "ports: [8000]", "runpod.ports[0]: want a port and its protocol"},
	} {
		_, err := parseTexts(nil, endpoint(tt.fields, tt.settings))
		if err == nil || !strings.Contains(err.Error(), "resources.api."+tt.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s%s: got %v, want only %q", tt.fields, tt.settings, err, tt.want)
		}
	}
}

func TestEndpointsReadBackAndHashTheSame(t *testing.T) {
	for _, pair := range [][2]string{
		{"", "type: queue, flashboot: off, timeout: 300s, scaling: {queue_delay: 4s}, workers: {min: 0, max: 3, idle_timeout: 10s}"},
		{"gpu: {pools: [A, B], exclude: [x, y], cuda: [12.10, 12.4]}", "gpu: {pools: [B, A, B], exclude: [y, x], cuda: ['12.4', '12.10'], count: 1}"},
		{"cpu: [{flavor: a, vcpus: 4}, {flavor: a, vcpus: 2}]", "cpu: [{flavor: a, vcpus: 2}, {flavor: a, vcpus: 4}, {flavor: a, vcpus: 2}]"},
		{"type: load-balancer, data_centers: [A, B]", "type: load-balancer, data_centers: [B, A], scaling: {request_count: 1}"},
		{"scaling: {request_count: 2}, workers: {max: 0}", "scaling: {request_count: 2}, workers: {min: 0, max: 0}"},
	} {
		m := mustParse(t, endpoint("", pair[0]))
		wantSame(t, mustParse(t, string(encode(m))), m)
		other := mustParse(t, endpoint("image: 'docker.io/library/model:latest', driver: runpod", pair[1]))
		if a, b := m.Resources["api"], other.Resources["api"]; a.Hash() != b.Hash() {
			t.Errorf("%q and %q differ in %v", pair[0], pair[1], Compare(a, b))
		}
	}
}

func TestEndpointsAreComparedFieldByField(t *testing.T) {
	from, to := mustParse(t, endpoint("", "")), mustParse(t, endpoint("image: model:2", "workers: {max: 5}"))
	wantSame(t, Compare(from.Resources["api"], to.Resources["api"]), []Change{
		{Field: "image", From: `"model:latest"`, To: `"model:2"`, Restarts: true},
		{Field: "runpod.workers.max", From: "3", To: "5", Restarts: true},
	})
}

func TestOnlyTypeAndFamilyReplaceAnEndpoint(t *testing.T) {
	from := mustParse(t, endpoint("", "")).Resources["api"]
	for settings, want := range map[string]bool{
		"gpu: {pools: [A], count: 2}, template: t, scaling: {request_count: 1}": true,

		"type: load-balancer":          false,
		"cpu: [{flavor: a, vcpus: 2}]": false,
	} {
		if got := from.UpdatesTo(mustParse(t, endpoint("", settings)).Resources["api"]); got != want {
			t.Errorf("%s: in place = %v, want %v", settings, got, want)
		}
	}
}
