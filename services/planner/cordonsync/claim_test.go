package cordonsync_test

import (
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/redistest"
	"github.com/drover-fleet/drover/services/planner/cordonsync"
)

func TestWhoMayTakeADatabaseOver(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	for name, c := range map[string]struct {
		// The first fleet has been silent for this long, and the second was recovered this long ago.
		silent, recovered time.Duration
		paused, taken     bool
	}{
		"a fleet that is there":                   {taken: true},
		"one with a pause, however long silent":   {silent: 30 * day, paused: true, taken: true},
		"one that has gone and left nothing":      {silent: 30 * day},
		"the same fleet, before its recovery":     {silent: day, recovered: time.Minute, paused: true},
		"one that is there after a recovery":      {recovered: time.Minute, paused: true, taken: true},
		"one that was there long after a restore": {silent: day, recovered: 30 * day, paused: true, taken: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first := prepareAs(t, redistest.Start(t), cordonsync.Config{Fleet: "f-1", Term: 1, LeaseTTL: endless}).run()
			first.Set("h1", protocol.HostCordons{Paused: true})
			first.keys(hostKey)
			if !c.paused {
				first.Set("h1", protocol.HostCordons{})
				first.keys()
			}
			first.stop()
			first.check(first.redis.HIncrBy(t.Context(), "drover:planner", "seen", -c.silent.Milliseconds()).Err())

			config := cordonsync.Config{Fleet: "f-2", Term: 2, LeaseTTL: endless}
			if c.recovered > 0 {
				config.RecoveredAt = time.Now().Add(-c.recovered)
			}
			second := prepareAs(t, first.server, config)
			second.Set("h1", protocol.HostCordons{})
			got := all(second.run(), &second.conditions)[0]
			if got.Taken != c.taken || strings.Contains(got.Down, "belongs to fleet f-1") != c.taken {
				t.Errorf("the condition is %+v", got)
			}
			if c.paused && c.taken {
				second.keys(hostKey)
			} else {
				second.keys()
			}
		})
	}
}

func TestARefusedFleetGetsADatabaseThatIsGivenUp(t *testing.T) {
	t.Parallel()
	first := prepareAs(t, redistest.Start(t), cordonsync.Config{Fleet: "f-1", LeaseTTL: endless}).run()
	first.Set("h1", protocol.HostCordons{Paused: true})
	first.keys(hostKey)
	first.stop()
	second := prepareAs(t, first.server, cordonsync.Config{Fleet: "f-2", LeaseTTL: brief})
	second.Set("h1", protocol.HostCordons{})
	second.run().condition("the refusal", func(c cordonsync.Condition) bool { return c.Taken })

	second.check(second.redis.Del(t.Context(), "drover:planner").Err())
	second.condition("its end", func(c cordonsync.Condition) bool { return !c.Taken && c.Down == "" })
	second.keys()
}
