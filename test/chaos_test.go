package test

import (
	"context"
	"flag"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/chaos"
	"github.com/drover-fleet/drover/test/rig"
	"github.com/drover-fleet/drover/test/stage"
)

// The defaults are the short run. `make chaos` has the long one.
var (
	chaosSeed    = flag.Uint64("chaos.seed", 1, "the seed of TestChaos")
	chaosFaults  = flag.Int("chaos.faults", chaos.Kinds, "how many faults it inflicts")
	chaosGap     = flag.Duration("chaos.gap", 400*time.Millisecond, "the mean time between two")
	chaosLongest = flag.Duration("chaos.longest", 4*time.Second, "how long one may last")
	chaosHosts   = flag.Int("chaos.hosts", 2, "how many hosts there are")
	chaosOutage  = flag.Duration("chaos.outage", 0, "the least time for which TestNATSAndRedisBothDown has them down")
)

func TestChaos(t *testing.T) {
	t.Parallel()
	// A long fault is then enough for a host to be given up and replaced.
	f := chaos.Start(t, chaos.Size{Servers: 3, Planners: 2, Gateways: 2, Hosts: *chaosHosts}, "--silent-after", "8s", "--replace-after", "4s")
	t.Logf("\n%s", f.Endure(chaos.Plan{Seed: *chaosSeed, Faults: *chaosFaults, Gap: *chaosGap, Longest: *chaosLongest}))

	streams := f.Client.JetStream.ListStreams(t.Context())
	for info := range streams.Info() {
		if info.Config.Replicas != bus.Replicas {
			t.Errorf("%s has %d replicas", info.Config.Name, info.Config.Replicas)
		}
	}
	rig.Check(t, streams.Err())
	reporter, err := bus.Retry(t.Context(), f.Client.NATS, func(ctx context.Context) (jetstream.Consumer, error) {
		return f.Client.JetStream.Consumer(ctx, events.Stream, "reporter")
	})
	rig.Check(t, err)
	if followers := len(reporter.CachedInfo().Cluster.Replicas); followers != bus.Replicas-1 {
		t.Errorf("the reporter's consumer has %d followers", followers)
	}

	f.Inflict(chaos.Fault{Harm: chaos.Kill, Role: chaos.NATS, Which: 1})
	rig.Await(t, "status to name the server that is lost", func() bool {
		status := f.Start("status")
		return status.Wait() == passed && strings.Contains(status.Stdout(), "nats on nats-2 is missing")
	})
}

func TestNATSAndRedisBothDown(t *testing.T) {
	t.Parallel()
	f := chaos.Start(t, chaos.Size{Servers: 1, Planners: 1, Gateways: 1, Hosts: 2})
	shop, _ := f.Deploy()
	finish := f.Load()
	goOn := f.Cue(stage.Hold, "v2")
	release := shop.Begin("v2")
	f.AwaitStart("v2")

	down := time.After(*chaosOutage)
	resumeNATS, resumeRedis := f.Inflict(chaos.Fault{Harm: chaos.Kill, Role: chaos.NATS}), f.Inflict(chaos.Fault{Harm: chaos.Kill, Role: chaos.Redis})
	find := func(resource string) (e stage.Entry) {
		running := f.Running()
		if n := slices.IndexFunc(running, func(e stage.Entry) bool { return e.Is(resource, "v1", "host-2") }); n >= 0 {
			e = running[n]
		}
		return e
	}
	// A worker has no traffic to take with it, so the clients may see no error at all.
	crashed := find("worker")
	f.Crash(crashed)
	rig.Await(t, "the crashed instance to be restarted", func() bool { return !slices.Contains([]int{0, crashed.PID}, find("worker").PID) })
	f.AwaitTraffic()
	<-down
	goOn()
	resumeNATS()
	resumeRedis()

	f.AwaitCalm()
	rig.Await(t, "the crash to be among the events", func() bool {
		return slices.ContainsFunc(chaos.Events[events.InstanceChanged](f), func(e events.InstanceChanged) bool {
			return e.Instance == crashed.Instance && e.From == events.InstanceRestarting && e.To == events.InstanceRunning
		})
	})
	rig.Await(t, "the report of the release that was under way", func() bool {
		return slices.Contains(chaos.Events[events.ReportWritten](f), events.ReportWritten{Release: release, App: "shop", Status: events.Passed})
	})
	var figures chaos.Figures
	finish(&figures)
	if t.Logf("\n%s", figures.Traffic()); figures.Apart != (chaos.Apart{}) {
		t.Error("traffic saw errors")
	}
}

func TestAFrozenPlannerThatWakesChangesNothing(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	f.StartNATS()
	frozen := f.Serve("planner")
	f.Join("a")
	shop := f.App(rig.Web)
	goOn := f.Cue(stage.Hold, "v1")
	first := shop.Begin("v1")
	f.AwaitStart("v1")
	f.Serve("planner")

	// It sleeps through the end of its release, the whole of another and a command,
	// and finds them all waiting to be read.
	frozen.Signal(syscall.SIGSTOP)
	goOn()
	f.Report(passed, "wait", first)
	shop.Apply(passed, "v2", "--wait-drained")
	f.Run(passed, "pause", "a")
	f.Run(passed, "unpause", "a")
	serving := pids(f.AwaitServing("web v2 a"))
	look := func() string { return f.Run(passed, "releases", "--json").Stdout() + strings.Join(f.Journal(), "\n") }
	before := look()

	frozen.Signal(syscall.SIGCONT).AwaitOutput("stepping down").AwaitOutput("standing by")
	if after := look(); after != before {
		t.Errorf("the fleet was\n%s\nand is\n%s", before, after)
	}
	wantList(t, "pids", pids(f.AwaitServing("web v2 a")), serving...)
	if f.Status().Hosts[0].Paused {
		t.Error("the host is paused again")
	}
}

// BenchmarkTakeover measures, on a cluster, the time from the active planner's
// fault until the standby has fenced it and serves.
func BenchmarkTakeover(b *testing.B) {
	for _, harm := range []chaos.Harm{chaos.Kill, chaos.Freeze, chaos.Partition} {
		b.Run(string(harm), func(b *testing.B) {
			f := chaos.Start(b, chaos.Size{Servers: 3, Planners: 2, Gateways: 1, Hosts: 2})
			f.Deploy()
			planners := f.Parts[chaos.Planner]
			said := func(n int, word, other string) bool {
				log := planners[n].Stderr()
				return strings.LastIndex(log, word) > strings.LastIndex(log, other)
			}
			const active, standing = "msg=active", `msg="standing by`
			var times []time.Duration
			for b.Loop() {
				var standby int
				rig.Await(b, "one planner to stand by", func() bool {
					standby = 1 - standby
					return said(standby, standing, active) && said(1-standby, active, standing)
				})
				began := time.Now()
				heal := f.Inflict(chaos.Fault{Harm: harm, Role: chaos.Planner, Which: 1 - standby})
				rig.Await(b, "the standby to take over", func() bool { return said(standby, active, standing) })
				times = append(times, time.Since(began))
				heal()
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2].Seconds(), "median-s")
			b.ReportMetric(times[len(times)-1].Seconds(), "max-s")
		})
	}
}
