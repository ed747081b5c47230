package planning_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/planning/sim"
)

var rehearsalSeeds = flag.Int("rehearsal-seeds", 25, "how many random runs of rehearsals to try")

// Whatever befalls rehearsals, each ends, no copy outlasts the trouble, and the real
// app is as its own releases left it.
func TestRehearsalsAlwaysCleanUp(t *testing.T) {
	t.Parallel()
	setting := []string{"hosts h1 h2", "gateways g1", `manifest
resources:
  api: {command: "run ${var.v}", replicas: each, depends_on: [migrate], ports: {http: {port: 80, route: /}}}
  migrate: {kind: job, command: "migrate ${var.v}"}
verify: [{name: a, http: {resource: api}}, {name: b, http: {resource: api}}]`, "apply 1"}
	moves := []string{
		"rehearse 2 yes=1", "rehearse 2 yes=1", "rehearse 2 yes=1 resume=r#", "rehearse 2 yes=1 actions=verify/b", "cancel r#",
		"fault slow v=2", "fault crashes v=2", "fault wrong v=2", "fault mute v=2", "fault no-fetch v=2", "mend", "work", "finish",
		"silence h1", "cut h2", "join h1", "join h2", "pause h1", "unpause h1", "takeover", "pass 1s", "pass 11m", "manual", "auto", "exchange h1",
		"skew 2h", "skew -10m",
	}
	for seed := range uint64(*rehearsalSeeds) {
		random, world, script := rand.New(rand.NewPCG(seed, 0)), sim.New(), slices.Clone(setting)
		for range 20 {
			script = append(script, strings.Replace(moves[random.IntN(len(moves))], "#", fmt.Sprint(2+random.IntN(3)), 1))
		}
		script = append(script, "calm", "show")
		var told []string
		for n, command := range script {
			var err error
			if told, err = world.Do(command); err != nil {
				t.Fatalf("seed %d: %v, after:\n%s", seed, err, strings.Join(script[:n+1], "\n"))
			}
		}
		const want = "api.1 on h2 (1) running, open; api.2 on h1 (1) running, open"
		if got := world.Shorten(strings.Join(told, "; ")); got != want {
			t.Fatalf("seed %d: the fleet has %q, after:\n%s", seed, got, strings.Join(script, "\n"))
		}
	}
}
