package planning_test

import (
	"testing"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/planning/recovery"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// recount returns what a host would say now.
func (c *cloud) recount(host string) recovery.Recount {
	in := recovery.Recount{Host: host, Info: c.report(host).Info}
	for i := range fleet.Sorted(c.state.Hosts[host].Instances) {
		in.Holdings = append(in.Holdings, protocol.Holding{Assignment: c.state.Assignment(i), Observed: i.Observed})
	}
	return in
}

// restore goes back to the state of a run that has done only the first of the same things.
func (c *cloud) restore(backup *cloud, recounts ...planning.Input) {
	c.state = backup.state
	c.step(append([]planning.Input{recovery.Restore{LastEvent: c.asked}, planning.Takeover{LastEvent: c.asked}}, recounts...)...)
	c.settle()
}

func TestAStaleBackupNeitherMakesNorDeletesAServer(t *testing.T) {
	t.Run("replaced since", func(t *testing.T) {
		c := deployedCloud(t)
		c.expect(c.apply("zone=b"), events.Passed, "create db3", "update front2", "delete db1")
		c.restore(deployedCloud(t), c.recount("h1"), c.recount("h2"))
		c.expect(c.apply("zone=b"), events.Passed)
		c.expect(c.begin(events.Destroy), events.Passed, "delete front2", "delete db3")
	})
	t.Run("handed over unheard", func(t *testing.T) {
		c := deployedCloud(t)
		unaware := c.recount("h1")
		c.expect(c.apply("host=h2"), events.Passed, "update db1")
		c.restore(deployedCloud(t), c.recount("h2"), unaware)
		c.expect(c.apply("host=h2"), events.Passed)
	})
	t.Run("its host lost its folder", func(t *testing.T) {
		c := deployedCloud(t)
		c.restore(deployedCloud(t), recovery.Recount{Host: "h1", Info: c.report("h1").Info}, c.recount("h2"))
		c.expect(c.apply(""), events.Passed)
	})
}
