package runpod

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testkit/runpodtest"
)

func TestHealth(t *testing.T) {
	const warm = "image: m:1, runpod: {gpu: {pools: [A]}, workers: {min: 1}}"
	type endpoint = runpodtest.Endpoint
	a := newAccount(t)
	for _, tt := range []struct {
		fields string
		edit   func(*endpoint)
		want   string
	}{
		{onGPU, func(*endpoint) {}, "healthy: it starts workers on demand"},
		{onGPU, func(e *endpoint) { e.WorkerStatus = "THROTTLED" }, "healthy: it starts workers on demand"},
		{onGPU, func(e *endpoint) { e.WorkerStatus = "INITIALIZING" }, "starting: its workers are initializing"},
		{onGPU, func(e *endpoint) { e.Workers.Max = 0 }, "unhealthy: workers.max is 0"},
		{warm, func(*endpoint) {}, "healthy: a worker is ready"},
		{warm, func(e *endpoint) { e.WorkerStatus = "THROTTLED" }, "starting: its workers wait for capacity"},
		{warm, func(e *endpoint) { e.WorkerStatus, e.Stale = "UNHEALTHY", true }, "unhealthy: RunPod finds its workers unhealthy"},
		{warm, func(e *endpoint) { e.WorkerStatus, e.Running = "UNHEALTHY", 1 }, "healthy: a worker is ready"},
		{balancer, func(*endpoint) {}, "healthy: a worker is ready"},
		{balancer, func(e *endpoint) { e.PingStatus = 204 }, "starting: its health route answers 204"},
		{balancer + ", env: {HEALTH_CHECK_PATH: /up}", func(*endpoint) {}, "healthy"},
		{balancer + ", env: {PORT_HEALTH: 81}", func(*endpoint) {}, "healthy"},
		{balancer + ", env: {PORT_HEALTH: 81}", func(e *endpoint) { e.WorkerStatus = "UNHEALTHY" }, "unhealthy"},
		{balancer + ", env: {PORT: 81, PORT_HEALTH: 81}", func(e *endpoint) { e.PingStatus = 204 }, "starting"},
		{balancer, func(e *endpoint) { e.PingStatus = 502 }, "/ping with 502: Bad Gateway"},
	} {
		r := a.create(tt.fields)
		a.Edit(r.ID, tt.edit)
		status := a.observe(r)
		got := fmt.Sprintf("%s: %s", status.Health, status.Reason)
		if !strings.HasPrefix(got, tt.want) && (status.Health != "unhealthy" || !strings.HasSuffix(got, tt.want)) {
			t.Errorf("%s: got %q, want %q", tt.fields, got, tt.want)
		}
	}

	r := a.create(onGPU)
	a.Fail(runpodtest.Fault{Route: runpodtest.Health, Status: 503, Detail: "queue is down"})
	if status := a.observe(r); status.Health != "unhealthy" || !strings.HasSuffix(status.Reason, "queue is down") {
		t.Errorf("with its health route down, it is %+v", status)
	}
	a.Fail(runpodtest.Fault{Route: runpodtest.Health, Status: 429})
	if status, err := a.Observe(t.Context(), r); err == nil {
		t.Errorf("the rate limit was taken for news: %+v", status)
	}
}

func TestNoPingWakesALoadBalancer(t *testing.T) {
	a := newAccount(t)
	r := a.create(strings.Replace(balancer, "min: 1", "min: 0", 1))
	a.Edit(r.ID, func(e *runpodtest.Endpoint) { e.WorkerStatus = "IDLE" })
	if status := a.observe(r); status.Health != "healthy" || len(a.Calls(runpodtest.Ping)) > 0 {
		t.Errorf("it is %+v after the pings %v", status, a.Calls(runpodtest.Ping))
	}
}
