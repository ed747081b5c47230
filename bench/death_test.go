package bench

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	moby "github.com/moby/moby/client"

	"github.com/drover-fleet/drover/bench/figure"
	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

// mortalApp has a check so rare that no probe can be what finds a death.
const mortalApp = `app: %s
vars: {tag: v1}
resources:
  web:
    command: [%q, serve, "${var.tag}"]
    replicas: %d
    ports: {http: {checks: [{http: {path: /health}, interval: 24h}]}}
`

// BenchmarkProcessDeath times the news of a killed process. Each dies only once,
// since the wait before a restart doubles.
func BenchmarkProcessDeath(b *testing.B) {
	f := rig.Up(b, 1)
	f.App(fmt.Sprintf(mortalApp, "shop", buildHelper(b, "graceful"), 100)).Apply(0, "v1")
	health, floor := hear[events.HealthChanged](b, f), jetStreamFloor(b, f)

	var delays, floors []float64
	for _, victim := range f.Status().Instances {
		time.Sleep(lull)
		floors = append(floors, milliseconds(floor()))
		killed := time.Now()
		rig.Check(b, syscall.Kill(victim.PID, syscall.SIGKILL))
		delays = append(delays, milliseconds(mourn(health, victim.ID).Sub(killed)))
	}

	fig := figure.New("Process dies to subscriber told", "ms")
	fig.AtMost("p99 under 50 ms", fig.Add("Drover", delays).P99, 50)
	fig.Add("JetStream floor", floors)
	record(b, fig)
}

// BenchmarkContainerDeath does the same for containers, whose ends Drover learns
// of from the engine. The engine's own word on the same death is the floor.
func BenchmarkContainerDeath(b *testing.B) {
	engine := dockertest.Connect(b)
	f := rig.Up(b, 1)
	image := fmt.Sprintf("resources: {web: {image: %q, docker: {pull: never}}}", gracefulImage(b, engine))
	f.App(fmt.Sprintf(mortalApp, engine.Name, gracefulPath, 20), image).Apply(0, "v1")
	health := hear[events.HealthChanged](b, f)

	var delays, floors []float64
	for _, victim := range listContainers(b, engine, engine.App()) {
		exited := awaitExit(b, engine, victim.ID)
		time.Sleep(lull)
		killed := time.Now()
		_, err := engine.ContainerKill(b.Context(), victim.ID, moby.ContainerKillOptions{})
		rig.Check(b, err)
		delays = append(delays, milliseconds(mourn(health, victim.Labels["drover.instance"]).Sub(killed)))
		floors = append(floors, milliseconds(exited().Sub(killed)))
	}

	fig := figure.New("Container dies to subscriber told", "ms")
	fig.AtMost("p99 under 50 ms", fig.Add("Drover", delays).P99, 50)
	fig.Add("Engine API wait", floors)
	record(b, fig)
}

// mourn returns when a subscriber was told that an instance is unhealthy, once
// it is healthy again.
func mourn(health hearing[events.HealthChanged], instance string) time.Time {
	turns := func(to events.Health) time.Time {
		return health.until(fmt.Sprint(instance, " to be ", to), func(h events.HealthChanged) bool { return h.Instance == instance && h.To == to })
	}
	defer turns(events.Healthy)
	return turns(events.Unhealthy)
}
