package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/redisdb"
	"github.com/drover-fleet/drover/internal/testkit/redistest"
	"github.com/drover-fleet/drover/pkg/cordon"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
	"github.com/drover-fleet/drover/test/stage"
)

// leased makes web a queue worker.
const leased = "resources: {web: {drain: {leases: true}}}"

// upWithRedis makes its test parallel only once the fleet is up, so that the 15 s
// for which a new Redis is doubted pass while other tests have their turns.
func upWithRedis(t *testing.T, hosts int) (*rig.Fleet, *redis.Client) {
	t.Helper()
	server := redistest.Start(t)
	f := rig.Up(t, hosts, "--redis", server.URL)
	t.Parallel()
	return f, server.Connect()
}

func TestAJobOutlastsReleasesAndAFlush(t *testing.T) {
	f, db := upWithRedis(t, 1)
	shop := f.App(rig.Web, leased)
	shop.Apply(passed, "v1")
	finish := f.Cue(stage.Busy)
	rig.Check(t, db.RPush(t.Context(), stage.Queue, stage.LongJob).Err())
	f.AwaitNote("begin web v1 local-1")

	// The stop of an idle instance shows that the leases are believed.
	shop.Apply(passed, "v2")
	shop.Apply(passed, "v3", "--wait-drained")
	f.AwaitBlocked("it holds 1 lease")
	rig.Check(t, db.FlushAll(t.Context()).Err())
	shop.Apply(passed, "v4", "--wait-drained")
	f.AwaitBlocked("it holds 1 lease")

	finish()
	f.AwaitServing("web v4 local-1")
	wantList(t, "the first worker", f.Journal("v1"), "start web v1 local-1", "begin web v1 local-1", "finish web v1 local-1", "stop web v1 local-1")
	for _, tag := range []string{"v2", "v3"} {
		wantList(t, tag, f.Journal(tag), "start web "+tag+" local-1", "stop web "+tag+" local-1")
	}
}

// A worker that was stopped with a job in hand would lose it for good.
func TestAdmissionRacingCordonsLosesNoJob(t *testing.T) {
	f, db := upWithRedis(t, 3)
	shop := f.App(rig.Web, leased)
	shop.Apply(passed, "v1")
	shop.Apply(passed, "v2", "--wait-drained")

	var jobs []string
	length := func(list string) int {
		n, err := db.LLen(t.Context(), list).Result()
		rig.Check(t, err)
		return int(n)
	}
	const backlog = 20000
	for n := range backlog {
		jobs = append(jobs, strconv.Itoa(n))
	}
	rig.Check(t, db.RPush(t.Context(), stage.Queue, jobs).Err())
	tag := ""
	for n := 3; n < 8 || length(stage.Done) < 3000; n++ {
		tag = fmt.Sprint("v", n)
		shop.Apply(passed, tag, "--wait-drained")
	}
	f.Run(passed, "destroy", "shop", "--yes")
	f.AwaitServing()

	done, err := db.LRange(t.Context(), stage.Done, 0, -1).Result()
	rig.Check(t, err)
	taken := jobs[:backlog-length(stage.Queue)]
	if !slices.Equal(slices.Sorted(slices.Values(done)), slices.Sorted(slices.Values(taken))) {
		t.Errorf("%d jobs were taken, and %d finished", len(taken), len(done))
	}
	t.Logf("%d jobs, up to %s", len(done), tag)
}

func TestGuardHoldsADrainAndObeysItsCordon(t *testing.T) {
	f, _ := upWithRedis(t, 1)
	shop := f.App(rig.Web, leased)
	shop.Apply(passed, "v1")
	guard := []string{"guard", "--host", "local-1", "--instance", f.AwaitServing("web v1 local-1")[0].ID, "--", "puppet", "job"}
	finish := f.Cue(stage.Hold, "admitted")
	job := f.Start(append(guard, "admitted")...)
	f.AwaitStart("admitted")

	shop.Apply(passed, "v2")
	f.AwaitBlocked("it holds 1 lease")
	f.Run(75, append(guard, "refused")...)
	wantList(t, "the refused job", f.Journal("refused"))
	finish()
	job.Exits(passed)
	f.AwaitServing("web v2 local-1")
}

func TestAStopThatOutlivesItsBarIsHeldUntilForced(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	db, f := server.Connect(), rig.New(t)
	f.StartNATS()
	f.Serve("planner", "--redis", server.URL)
	host := f.Join("local-1", "--redis", server.URL)
	shop := f.App(rig.Web, leased, "resources: {web: {drain: {deadline: 1s}}}")
	shop.Apply(passed, "v1")
	old := f.AwaitServing("web v1 local-1")[0].ID
	// This spares the test the 15 s for which a new Redis is doubted.
	rig.Check(t, db.HSet(t.Context(), redisdb.PlannerKey, "since", 1).Err())
	finish := f.Cue(stage.Busy)
	rig.Check(t, db.RPush(t.Context(), stage.Queue, stage.LongJob).Err())
	f.AwaitNote("begin web v1 local-1")
	shop.Apply(passed, "v2")
	f.AwaitBlocked("it holds 1 lease")

	host.Signal(syscall.SIGSTOP)
	finish()
	rig.Await(t, "the bar", func() bool { return db.Exists(t.Context(), redisdb.Host("local-1").Barred(old)).Val() == 1 })
	rig.Check(t, db.Ping(t.Context()).Err()) // Redis has then sent the planner its answer too.
	server.Stop()
	host.Signal(syscall.SIGCONT)

	const why = "its host holds back the stop signal: its leases cannot be counted"
	f.AwaitBlocked(why)
	f.AwaitStatus("the alert", func(s client.Status) bool {
		return slices.ContainsFunc(s.Alerts, func(a planning.Alert) bool { return strings.Contains(a.Message, why) })
	})
	wantList(t, "the old worker", f.Journal("v1"), "start web v1 local-1", "begin web v1 local-1", "finish web v1 local-1")
	f.Run(passed, "force", old)
	f.AwaitServing("web v2 local-1")
}

func TestLeasesWithoutRedisSaySo(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	wantText(t, f.Run(badUsage, "guard", "--host", "local-1", "--instance", "web-1", "--", "puppet", "job", "v1").Stderr(), "leases need Redis", "--redis")
	wantText(t, f.App(rig.Web, leased).Apply(failed, "v1").Reason, "--redis")
	wantList(t, "journal", f.Journal())
}

// awaitKeys waits until the keys that close hosts and instances are exactly these.
func awaitKeys(t *testing.T, db *redis.Client, want ...string) {
	t.Helper()
	slices.Sort(want)
	rig.Await(t, fmt.Sprint("the keys ", want), func() bool {
		keys, err := db.Keys(t.Context(), "drover:c[lo]*").Result()
		rig.Check(t, err)
		return slices.Equal(slices.Sorted(slices.Values(keys)), want)
	})
}

const (
	hostClosed    = "drover:closed:{local-1}"
	releaseCordon = "drover:cordon:{local-1}:release/shop"
	rebootsCordon = "drover:cordon:{local-1}:reboots"
)

func TestAKilledPlannersCordonsLapse(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	db, f := server.Connect(), rig.New(t)
	f.StartNATS()
	planner := f.Serve("planner", "--redis", server.URL)
	f.Join("local-1")
	shop := f.App(rig.Web, hooked, "rollout: {cordon_ttl: 2s}")
	shop.Apply(passed, "v1")
	f.Cue(stage.Busy, "v1")
	shop.Apply(passed, "v2")
	keys := []string{releaseCordon, hostClosed + ":" + f.AwaitBlocked("its busy probe counts 2").ID}
	awaitKeys(t, db, keys...)

	planner.Kill()
	awaitKeys(t, db)
	f.Serve("planner", "--redis", server.URL)
	awaitKeys(t, db, keys...)
	wantList(t, "the busy instance", f.Journal("v1"), "start web v1 local-1", "quiet web v1 local-1")
}

func TestALostKeyFreesNoPlaceInTheBatch(t *testing.T) {
	f, db := upWithRedis(t, 2)
	shop := f.App(rig.Web, hooked, stopFirst)
	shop.Apply(passed, "v1")
	idle, mend := f.Cue(stage.Busy, "v1", "local-1"), f.Cue(stage.Hold, "v2", "local-1")
	planned := rig.Subscribe[events.CordonPlanned](f, "drover.cordon.planned.shop")
	release := shop.Begin("v2")
	keys := []string{releaseCordon, hostClosed + ":" + f.AwaitBlocked("its busy probe counts 2").ID}
	awaitKeys(t, db, keys...)

	rig.Check(t, db.FlushAll(t.Context()).Err())
	rig.Await(t, "the lapse to be reported", func() bool { return len(planned.Next().Expired) > 0 })
	awaitKeys(t, db, keys...)

	// Now the first host is broken: it has no key at all, and nothing there serves.
	idle()
	f.AwaitStart("v2", "local-1")
	awaitKeys(t, db)
	rig.Check(t, db.FlushAll(t.Context()).Err())
	rig.Await(t, "the planner to find Redis empty", func() bool { return db.Exists(t.Context(), "drover:planner").Val() == 1 })
	wantList(t, "cordons", cordonOwners(f.Status(), "local-2"))
	wantList(t, "the second host", f.Journal("local-2"), "start web v1 local-2")

	mend()
	f.Report(passed, "wait", release)
}

func TestHoldsOnOneHostOutliveEachOther(t *testing.T) {
	f, db := upWithRedis(t, 1)
	shop := f.App(rig.Web, hooked)
	shop.Apply(passed, "v1")
	idle := f.Cue(stage.Busy, "v1")
	shop.Apply(passed, "v2")
	old := f.AwaitBlocked("its busy probe counts 2").ID
	oldClosed := hostClosed + ":" + old
	order := func(words ...string) { f.Run(passed, append(words, "local-1")...) }
	wantHolds := func(paused bool, owners ...string) {
		t.Helper()
		status := f.Status()
		if wantSet(t, "cordons", cordonOwners(status, "local-1"), owners...); status.Hosts[0].Paused != paused {
			t.Errorf("paused is %t", !paused)
		}
	}

	order("pause")
	order("cordon", "--owner", "reboots")
	awaitKeys(t, db, hostClosed, rebootsCordon, releaseCordon, oldClosed)
	order("unpause")
	wantHolds(false, "reboots", "release/shop")
	order("pause")
	order("uncordon", "--owner", "reboots")
	wantHolds(true, "release/shop")
	awaitKeys(t, db, hostClosed, releaseCordon, oldClosed)
	order("unpause")
	wantHolds(false, "release/shop")
	awaitKeys(t, db, releaseCordon, oldClosed)

	// Nothing on a held host is stopped, so only a force ends the release's cordon.
	order("pause")
	order("cordon", "--owner", "reboots")
	idle()
	f.Run(passed, "force", old)
	awaitKeys(t, db, hostClosed, rebootsCordon)
	f.AwaitStatus("the old instance to go", func(s client.Status) bool { return len(s.Instances) == 1 })
	wantHolds(true, "reboots")
	order("unpause")
	wantHolds(false, "reboots")
	order("uncordon", "--owner", "reboots")
	awaitKeys(t, db)
	f.AwaitServing("web v2 local-1")
}

func awaitRedisAlert(f *rig.Fleet, kind, words string) {
	f.AwaitStatus("the alert "+kind, func(s client.Status) bool {
		return slices.ContainsFunc(s.Alerts, func(a planning.Alert) bool { return a.Kind == kind && strings.Contains(a.Message, words) })
	})
}

func TestALeaseThatRanOutIsWaitedForWithAnAlert(t *testing.T) {
	f, db := upWithRedis(t, 1)
	shop := f.App(rig.Web, leased)
	shop.Apply(passed, "v1")
	old := f.AwaitServing("web v1 local-1")[0].ID
	rig.Check(t, db.HSet(t.Context(), redisdb.PlannerKey, "since", 1).Err())
	// This is what a worker that is frozen, or cut off from Redis, leaves behind.
	_, err := cordon.Client{Redis: db, LeaseTTL: time.Millisecond}.Admit(t.Context(), "local-1", old)
	rig.Check(t, err)

	shop.Apply(passed, "v2")
	f.AwaitBlocked("1 lease ran out unreleased")
	awaitRedisAlert(f, "lease-expired", "drover force "+old)
	wantList(t, "the old worker", f.Journal("v1"), "start web v1 local-1")
	f.Run(passed, "force", old)
	f.AwaitServing("web v2 local-1")

	rig.Check(t, db.FlushAll(t.Context()).Err())
	awaitRedisAlert(f, "recovered", "has lost its data")
}

func TestASecondFleetOnOneDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	server := redistest.StartReal(t)
	db, first := server.Connect(), rig.Up(t, 1, "--redis", server.URL)
	first.Run(passed, "pause", "local-1")
	awaitKeys(t, db, hostClosed)

	awaitRedisAlert(rig.Up(t, 1, "--redis", server.URL), "redis-taken", first.Status().Fleet)
	awaitKeys(t, db, hostClosed)
	rig.Check(t, db.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
	awaitRedisAlert(first, "redis-evicts", "allkeys-lru")
}

func TestAFleetRecoveredFromAnEmptiedStoreKeepsItsDatabase(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	db, f := server.Connect(), rig.New(t)
	up := f.Up(1, "--redis", server.URL)
	f.App(rig.Web).Apply(passed, "v1")
	f.Run(passed, "pause", "local-1")
	awaitKeys(t, db, hostClosed)
	former := f.Status().Fleet

	up.Kill()
	rig.Check(t, os.RemoveAll(filepath.Join(f.Dir, ".drover", "nats")))
	f.Up(1, "--redis", server.URL)
	rig.Await(t, "the database to pass to the new id", func() bool {
		owner := db.HGet(t.Context(), redisdb.PlannerKey, "fleet").Val()
		return owner != former && owner == f.Status().Fleet
	})
}
