package planning_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

func deployedCloud(t interface{ Fatalf(string, ...any) }) *cloud {
	c := newCloud(t)
	c.expect(c.apply(""), events.Passed, "create db1", "create front2")
	return c
}

func TestAServerIsUpdatedInPlace(t *testing.T) {
	c := deployedCloud(t)
	c.of("db")[0].busy = true
	c.expect(c.apply(""), events.Passed)
	c.expect(c.apply("size=large"), events.Passed, "update db1")
	c.expect(c.apply("size=bad"), events.Failed, "update db1", "update db1")
	c.expect(c.apply("size=bad", "rollout: {on_failure: keep}"), events.Failed, "update db1", "update db1")
	c.expect(c.begin(events.Restart), events.Passed, "update db1", "update front2")
	c.expect(c.begin(events.Rollback), events.Passed, "update db1")
}

func TestAFailedFirstUpdateDeletesNothing(t *testing.T) {
	for _, onFailure := range []string{"rollback", "keep"} {
		c := newCloud(t)
		c.expect(c.apply("", "resources: {db: {script: {update: null}}}"), events.Passed, "create db1", "create front2")
		bad := c.apply("size=bad", "rollout: {on_failure: "+onFailure+"}")
		if c.expect(bad, events.Failed, "update db1"); c.state.Release(bad).RolledBack {
			t.Error("it claims to have been rolled back")
		}
		c.expect(c.apply("size=large"), events.Passed, "update db1")
	}
}

func TestAReplacedServerOutlivesItsUsersAndItsWork(t *testing.T) {
	c := deployedCloud(t)
	old := c.of("db")[0]
	old.busy = true
	release := c.apply("zone=b")
	c.expect(release, events.Passed, "create db3", "update front2")
	old.busy = false
	c.expect(release, events.Passed, "delete db1")
	c.expect(c.apply("zone=c size=bad"), events.Failed, "create db4", "delete db4")
	c.expect(c.begin(events.Destroy), events.Passed, "delete front2", "delete db3")
}

func TestALostHostsServerIsHandedOverAndNeverMadeAgain(t *testing.T) {
	c := newCloud(t)
	release := c.apply("host=h2", "resources: {db: {hosts: [h2]}}")
	c.expect(release, events.Passed, "create db1", "create front2")
	const either = "resources: {db: {hosts: [h1, h2]}}"
	release = c.apply("", either)
	c.settle()
	c.step(planning.HostSilent{Host: "h2"})
	c.now = c.now.Add(time.Hour)
	c.expect(release, events.Passed)
	c.expect(c.apply("size=large", either), events.Partial)
	c.expect(c.apply("size=large"), events.Passed, "update db1")
}

func TestAnAttemptInDoubtHoldsUpTheNext(t *testing.T) {
	c := newCloud(t)
	c.doubtful = true
	first := c.apply("")
	c.expect(first, events.Running)
	c.now = c.now.Add(time.Hour)
	c.expect(first, events.Failed)
	blocked := c.heard()[0]
	second := c.apply("zone=b")
	c.expect(second, events.Running)
	for _, i := range c.heard() {
		if i != blocked && !i.Staged() {
			t.Fatalf("%s was begun beside %s, which is blocked", i.ID, blocked.ID)
		}
	}
	if c.step(planning.Resolve{Instance: blocked.ID, Outcome: protocol.OutcomeRetry}).Refusals[0] == nil {
		t.Error("a server was resolved as a job")
	}
	c.step(planning.Resolve{Instance: blocked.ID, Outcome: protocol.OutcomeAbsent})
	c.doubtful = false
	c.expect(second, events.Passed, "create db1", "create front2")
}

func TestAMendedScriptReachesAServerThatCannotBeDeleted(t *testing.T) {
	c := newCloud(t)
	c.expect(c.apply("", "resources: {db: {script: {destroy: faulty}}}"), events.Passed, "create db1", "create front2")
	const none = "resources: {db: {replicas: 0}, front: {replicas: 0, env: {DB: none}}}"
	c.apply("", none, "resources: {db: {script: {destroy: faulty}}}")
	c.settle()
	if len(c.of("db")) != 1 {
		t.Fatalf("it was deleted, after %q", c.calls)
	}
	c.calls = nil
	c.expect(c.apply("", none), events.Passed, "delete db1")
}

// Releases overtake each other and are cancelled at any point. Half of the runs
// ask only for what can be done in place, and so must make and delete nothing.
func TestAnyRunOfReleasesEndsWithOneServerEach(t *testing.T) {
	t.Parallel()
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c, dice, inPlace := deployedCloud(t), rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
			pick := func(from ...string) string { return from[dice.IntN(len(from))] }
			for range 8 {
				vars := "size=" + pick("small", "large", "bad")
				if !inPlace {
					vars += " zone=" + pick("a", "b") + " host=" + pick("h1", "h1", "h2")
				}
				switch app := c.state.Apps["infra"]; dice.IntN(6) {
				case 0:
					c.step(planning.Cancel{Release: app.Running})
				case 1:
					c.begin(events.ReleaseKind(pick("rollback", "restart")))
				default:
					c.apply(vars, "rollout: {on_failure: "+pick("keep", "rollback")+"}",
						"resources: {db: {rollout: "+pick("{order: start-first}", "{order: stop-first}", "{canary: 1, bake: 1s}")+"}}")
				}
				for range dice.IntN(10) {
					if all := c.heard(); len(all) > 0 {
						c.tend(all[dice.IntN(len(all))])
					}
				}
			}
			last := c.apply("size=huge")
			c.settle()
			db, front := c.of("db"), c.of("front")
			if status := c.state.Release(last).Status; status != events.Passed || len(db) != 1 || len(front) != 1 || inPlace && c.made != 2 {
				t.Fatalf("it is %s with %d servers, after %q", status, len(c.byMark), c.calls)
			}
			if db[0].env["SIZE"] != "huge" || front[0].env["db.id"] != db[0].id {
				t.Fatalf("it ends with %+v and %+v, after %q", db[0], front[0], c.calls)
			}
			c.calls = nil
			c.expect(c.begin(events.Destroy), events.Passed, "delete "+front[0].id, "delete "+db[0].id)
		})
	}
}
