package runpod

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/services/provisioner/internal/remote"
)

// probeTimeout bounds a call to an endpoint's own health route. A load balancer with
// no worker would hold it for minutes.
const probeTimeout = 15 * time.Second

// defaultPort is the default of both PORT and PORT_HEALTH in a load balancer's workers.
const defaultPort = "80"

// health judges an endpoint by its workers, and then by its own health route.
func (d *Driver) health(ctx context.Context, e endpoint, r remote.Request) (health events.Health, reason string, err error) {
	if e.Workers.Max == 0 && r.Spec.RunPod.Workers.Max > 0 {
		return events.Unhealthy, fmt.Sprintf("workers.max is 0 at RunPod, so no worker can start; `drover restart %s/%s` raises it", r.App, r.Resource), nil
	}
	workers, err := d.client.workerList(ctx, r.ID)
	if err != nil {
		return "", "", err
	}
	if health, reason = workers.judge(e.Workers.Min > 0); health != events.Healthy {
		return health, reason, nil
	}
	if health, err = d.probe(ctx, e, r); health == events.Starting {
		reason = "its health route answers 204"
	}
	return health, reason, err
}

// judge goes by the workers that have the present config, so that old ones do not
// vouch for a new image. An endpoint that is not kept warm needs none.
func (l workerList) judge(warm bool) (health events.Health, reason string) {
	fresh, stale := map[string]bool{}, map[string]bool{}
	for _, w := range l.Workers {
		if w.IsStale {
			stale[w.Status] = true
		} else {
			fresh[w.Status] = true
		}
	}
	switch {
	case fresh["IDLE"] || fresh["RUNNING"]:
		return events.Healthy, "a worker is ready"
	case fresh["UNHEALTHY"]:
		return events.Unhealthy, "RunPod finds its workers unhealthy"
	case fresh["INITIALIZING"]:
		return events.Starting, "its workers are initializing"
	case !warm:
		return events.Healthy, "it starts workers on demand"
	case fresh["THROTTLED"]:
		return events.Starting, "its workers wait for capacity at RunPod"
	case stale["RUNNING"] && !stale["IDLE"]:
		return events.Healthy, "RunPod replaces its workers as their jobs end"
	default:
		return events.Starting, "no worker has its config yet"
	}
}

func (d *Driver) probe(ctx context.Context, e endpoint, r remote.Request) (events.Health, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if types[r.Spec.RunPod.Type] == typeQueue {
		_, err := d.client.queueHealth(ctx, r.ID)
		return events.Healthy, err
	}
	// A ping is a request like any other: it would start a worker, and keep it paid for.
	if e.Workers.Min == 0 {
		return events.Healthy, nil
	}
	// The endpoint's URL leads to PORT. Only RunPod reaches another, and the workers' states say what it found.
	if cmp.Or(e.Env["PORT_HEALTH"], defaultPort) != cmp.Or(e.Env["PORT"], defaultPort) {
		return events.Healthy, nil
	}
	path := strings.TrimPrefix(cmp.Or(e.Env["HEALTH_CHECK_PATH"], "ping"), "/")
	status, err := d.client.do(ctx, call{method: http.MethodGet, url: d.client.urlOf(r.ID, typeBalancer) + "/" + path, secrets: r.Secrets})
	if status == http.StatusNoContent {
		return events.Starting, nil
	}
	return events.Healthy, err
}
