package provisioner

import (
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/bustest"
	"github.com/drover-fleet/drover/internal/redisdb"
	"github.com/drover-fleet/drover/internal/redistest"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/cordon"
	"github.com/drover-fleet/drover/pkg/manifest"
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
			equal(t, "a command", reply, wire.ExecReply{Output: "ready [" + tt.shown + "] [/opt/drover]\n"})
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
	r.ask(wire.WantDrain, true)
	r.awaitWork(wire.WorkUnknown, `"cannot reach ***"`)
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

func TestAStopWaitsForWorkThatWasAdmittedAfterTheBarWasLost(t *testing.T) {
	server := redistest.Start(t)
	r := newRig(t, func(c *Config) { c.Redis, c.Executable = server.URL, "/opt/drover" })
	db, spec := server.Connect(), service("echo ready; sleep 600")
	spec.Drain.Leases = true
	r.launch("a", spec)
	r.await("a", "running")
	worker := cordon.Client{Redis: db}
	lease, err := worker.Admit(t.Context(), r.config.Host, "a")
	must(t, err)

	r.want("a", wire.WantStop)
	// The bar comes back with each look, so a second one shows that the first held off.
	bar := redisdb.Host(r.config.Host).Barred("a")
	for range 2 {
		must(t, db.Del(t.Context(), bar).Err())
		bustest.Eventually(t, "the bar", func() bool { return lease.Renew(t.Context()) == nil && db.Exists(t.Context(), bar).Val() == 1 })
	}
	must(t, lease.Renew(t.Context()))
	r.await("a", "running")
	must(t, lease.Release(t.Context()))
	r.await("a", "stopped")
}
