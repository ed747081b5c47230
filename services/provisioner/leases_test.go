package provisioner

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/redisdb"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/internal/testkit/redistest"
	"github.com/drover-fleet/drover/pkg/cordon"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/planner/cordonsync"
)

func TestLeasesBringWhatGuardNeeds(t *testing.T) {
	for name, tt := range map[string]struct{ url, shown string }{
		"open":     {"redis://127.0.0.1:1/2", "redis://127.0.0.1:1/2"},
		"password": {"redis://:sesame@127.0.0.1:1", "***"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(c *Config) { c.Redis, c.Executable = tt.url, "/opt/drover" })
			const show = `echo "ready [$DROVER_REDIS] [$DROVER_BIN]"`
			spec := service(show + "; sleep 600")
			r.run("without", spec)
			spec.Drain.Leases = true
			r.launch("with", spec)
			equal(t, "without leases", r.awaitLine("without", "ready "), "[] []")
			equal(t, "with leases", r.awaitLine("with", "ready "), "["+tt.shown+"] [/opt/drover]")

			reply, err := r.exec("with", show+`; test "$DROVER_REDIS" = `+tt.url, time.Minute)
			must(t, err)
			equal(t, "a command", reply, protocol.ExecReply{Output: "ready [" + tt.shown + "] [/opt/drover]\n"})
		})
	}
}

func TestTheRedisURLIsMaskedInAnswers(t *testing.T) {
	const url = "redis://:sesame@127.0.0.1:1"
	r := newRig(t, func(c *Config) { c.Redis, c.Executable = url, "/opt/drover" })
	spec := r.webService()
	spec.Drain = manifest.Drain{Leases: true, Busy: &manifest.Busy{HTTP: request("GET", "/busy"), Interval: ample, Timeout: ample}}
	r.share("busy", "cannot reach "+url)
	r.launch("a", spec)
	r.ask(protocol.WantDrain, true)
	r.awaitWork(protocol.WorkUnknown, `"cannot reach ***"`)
}

func TestLeasesNeedRedis(t *testing.T) {
	r := newRig(t)
	spec := service("sleep 600")
	spec.Drain.Leases = true
	r.run("a", spec)
	o := r.awaitFailure("a")
	equal(t, "state", o.State, "fetching")
	mentions(t, o.Error, "this host's provisioner needs --redis")
}

// leasedRig runs an instance "a" that drains by leases.
func leasedRig(t *testing.T) (*rig, *redistest.Server) {
	server := redistest.Start(t)
	r := newRig(t, func(c *Config) { c.Redis, c.Executable = server.URL, "/opt/drover" })
	spec := service("echo ready; sleep 600")
	spec.Drain.Leases = true
	r.launch("a", spec)
	r.await("a", "running")
	return r, server
}

// stopBarred sends the order of a planner that has barred "a".
func (r *rig) stopBarred(forced bool) {
	a := locked(r, func() protocol.Assignment { return r.assigned["a"] })
	a.Want, a.Barred, a.Forced = protocol.WantStop, true, forced
	r.put(a)
}

func (r *rig) awaitWithheld(why string) {
	r.t.Helper()
	o := r.until("a", "a stop that waits because "+why, func(o protocol.Observation) bool {
		return o.State != "running" || strings.Contains(o.Withheld, why)
	})
	if o.State != "running" {
		r.t.Fatalf("it is %s, and should wait because %s", o.State, why)
	}
}

func TestALateStopWaitsOutEachLossOfRedis(t *testing.T) {
	r, server := leasedRig(t)
	db := server.Connect()
	// The planner's bar has been lost, so work gets in. Then its lease is lost too.
	lease, err := cordon.Client{Redis: db}.Admit(t.Context(), hostName, "a")
	must(t, err)
	server.Stop()

	r.stopBarred(false)
	r.awaitWithheld("cannot be reached")
	server.Resume()
	r.awaitWithheld("the planner has yet to")
	must(t, db.Set(t.Context(), redisdb.Host(hostName).Barred("a"), "doubted", 0).Err())
	r.whileDown(func() { must(t, lease.Renew(t.Context())) })
	r.awaitWithheld("it holds 1 lease")
	must(t, lease.Release(t.Context()))
	r.awaitWithheld("the planner has yet to")

	planner := cordonsync.New(cordonsync.Config{URL: server.URL, LeaseTTL: 300 * time.Millisecond})
	planner.Set(hostName, protocol.HostCordons{Watches: []protocol.LeaseWatch{{Instance: "a", Bar: true}}})
	defer r.background(planner.Run)()
	equal(t, "the reason once stopped", r.await("a", "stopped").Withheld, "")
}

func TestALeaseHoldsBackAStopUnderASoundBarUntilForced(t *testing.T) {
	r, server := leasedRig(t)
	db := server.Connect()
	_, err := cordon.Client{Redis: db}.Admit(t.Context(), hostName, "a")
	must(t, err)
	must(t, db.Set(t.Context(), redisdb.Host(hostName).Barred("a"), redisdb.SoundBar, 0).Err())
	r.stopBarred(false)
	r.awaitWithheld("it holds 1 lease")
	server.Stop()
	r.awaitWithheld("cannot be reached")
	r.stopBarred(true)
	r.await("a", "stopped")
}

func TestAStopThatRestsOnNoBarNeedsNoRedis(t *testing.T) {
	r, server := leasedRig(t)
	server.Stop()
	r.want("a", protocol.WantStop)
	r.await("a", "stopped")
}

func (r *rig) barSoundly(db *redis.Client) {
	must(r.t, db.Set(r.t.Context(), redisdb.Host(hostName).Barred("a"), redisdb.SoundBar, 0).Err())
}

func TestABarFromAnOlderCopyOfRedisStopsNothing(t *testing.T) {
	r, server := leasedRig(t)
	db := server.Connect()
	r.barSoundly(db)
	must(t, db.HSet(t.Context(), redisdb.PlannerKey, "run_id", "before").Err())
	r.stopBarred(false)
	r.awaitWithheld("the planner has yet to")
}

func TestABarredStopReadsTheBusyProbeAgain(t *testing.T) {
	server := redistest.Start(t)
	r := newRig(t, func(c *Config) { c.Redis, c.Executable = server.URL, "/opt/drover" })
	spec := r.webService()
	spec.Drain = manifest.Drain{Leases: true, Busy: &manifest.Busy{HTTP: request("GET", "/busy"), Interval: ample, Timeout: ample}}
	r.share("busy", "2")
	r.launch("a", spec)
	r.barSoundly(server.Connect())
	r.stopBarred(false)
	r.awaitWithheld("its busy probe counts 2")
	r.share("busy", "0")
	r.await("a", "stopped")
}

func TestWorkTakenAfterTheStopSignalIsNotKilled(t *testing.T) {
	server := redistest.Start(t)
	db := server.Connect()
	r := newRig(t, func(c *Config) { c.Redis, c.Executable = server.URL, "/opt/drover" })
	spec := service("trap '' TERM; echo ready; sleep 600")
	spec.Drain.Leases, spec.Stop.Grace = true, new(manifest.Duration(time.Hour))
	r.launch("a", spec)
	r.barSoundly(db)
	r.stopBarred(false)
	r.await("a", "stopping")

	must(t, db.FlushAll(t.Context()).Err())
	lease, err := cordon.Client{Redis: db}.Admit(t.Context(), hostName, "a")
	must(t, err)
	a := locked(r, func() protocol.Assignment { return r.assigned["a"] })
	a.Spec.Stop.Grace = new(manifest.Duration(time.Millisecond))
	r.put(a)
	o := r.until("a", "the grace to end", func(o protocol.Observation) bool { return o.Killed || o.Withheld != "" })
	equal(t, "why it is not killed", o.Withheld, "it holds 1 lease")
	must(t, lease.Release(t.Context()))
	r.barSoundly(db)
	r.await("a", "stopped")
}

func TestANewRunDropsTheLeasesOfEarlierOnes(t *testing.T) {
	server := redistest.Start(t)
	db, key := server.Connect(), redisdb.Host(hostName).Leases("a")
	in := &instance{id: "a", host: &host{Config: Config{Host: hostName, Redis: server.URL}}}
	in.Assignment.Spec.Drain.Leases, in.Observed.Run, in.StartedAt = true, 2, time.Now().Add(-time.Hour)
	expiry := func(after time.Duration) float64 { return float64(in.StartedAt.Add(after).UnixMilli()) }
	must(t, db.ZAdd(t.Context(), key, redis.Z{Member: "earlier", Score: expiry(time.Second)}, redis.Z{Member: "own", Score: expiry(30 * time.Minute)}).Err())
	defer in.dropDeadLeases(t.Context())()
	bustest.Eventually(t, "this run's lease alone to be left", func() bool {
		return slices.Equal(db.ZRange(t.Context(), key, 0, -1).Val(), []string{"own"})
	})
}
