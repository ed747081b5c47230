package cordonsync_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/redisdb"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/internal/testkit/redistest"
	"github.com/drover-fleet/drover/pkg/cordon"
	"github.com/drover-fleet/drover/services/planner/cordonsync"
)

var (
	counting = protocol.LeaseWatch{Instance: "i1", Drain: 7}
	barring  = protocol.LeaseWatch{Instance: "i1", Drain: 7, Bar: true}
)

func unknown(why string) func(protocol.Leases) bool {
	return func(l protocol.Leases) bool { return strings.Contains(l.Unknown, why) }
}

func TestReleasesWakeAWatch(t *testing.T) {
	t.Parallel()
	r := trusted(t)
	first, second := r.admit(), r.admit()
	// Only an event can end these leases.
	for _, id := range r.redis.ZRange(t.Context(), "drover:leases:{h1}:i1", 0, -1).Val() {
		r.check(r.redis.ZIncrBy(t.Context(), "drover:leases:{h1}:i1", 1e9, id).Err())
	}
	r.check(r.redis.Persist(t.Context(), "drover:leases:{h1}:i1").Err())
	r.Set("h1", draining(counting))
	r.answer(protocol.Leases{LeaseWatch: counting, Held: 2})
	r.check(first.Release(t.Context()))
	r.answer(protocol.Leases{LeaseWatch: counting, Held: 1})
	r.check(second.Release(t.Context()))
	r.answer(protocol.Leases{LeaseWatch: counting})

	r.check(second.Renew(t.Context()))
	r.answer(protocol.Leases{LeaseWatch: counting, Held: 1})
	r.Set("h1", draining(barring))
	r.answer(protocol.Leases{LeaseWatch: barring, Held: 1})
	r.check(second.Release(t.Context()))
	r.answer(protocol.Leases{LeaseWatch: barring, Barred: true})

	r.Set("h1", protocol.HostCordons{})
	r.keys()
	if _, err := r.worker.Admit(t.Context(), "h1", "i1"); !errors.Is(err, cordon.ErrClosed) || r.ttl("barred:{h1}:i1") < 7*24*time.Hour {
		t.Errorf("after the cordon, admission gives %v and the bar lasts %v", err, r.ttl("barred:{h1}:i1"))
	}
}

func TestALeaseThatRunsOutHoldsUpTheDrainUntilItIsReleased(t *testing.T) {
	t.Parallel()
	r := trusted(t)
	r.worker.LeaseTTL = brief
	lease := r.admit()
	r.Set("h1", draining(barring))
	r.answer(protocol.Leases{LeaseWatch: barring, Expired: 1})
	r.check(lease.Release(t.Context()))
	r.answer(protocol.Leases{LeaseWatch: barring, Barred: true})
	r.bar(redisdb.SoundBar)

	// A worker that comes back before the stop signal is waited for after all.
	bustest.Eventually(t, "the bar to be doubted", func() bool {
		return lease.Renew(t.Context()) == nil && r.redis.Get(t.Context(), "drover:barred:{h1}:i1").Val() == "doubted"
	})
	r.check(lease.Release(t.Context()))
	r.bar(redisdb.SoundBar)
}

func TestAWatchClosesAnInstanceThatNoCordonCovers(t *testing.T) {
	t.Parallel()
	r := trusted(t)
	r.Set("h1", protocol.HostCordons{Watches: []protocol.LeaseWatch{counting}})
	r.answer(protocol.Leases{LeaseWatch: counting})
	if ttl := r.ttl("closed:{h1}:i1"); ttl <= 0 {
		t.Errorf("the closed key's TTL is %v", ttl)
	}
	r.Set("h1", protocol.HostCordons{})
	r.keys()
}

// A restored planner asks this of every leased instance, when leases are in doubt.
func TestAWatchWithNoDrainClosesNothing(t *testing.T) {
	t.Parallel()
	r, asking := start(t, brief), protocol.LeaseWatch{Instance: "i1"}
	r.Set("h1", protocol.HostCordons{Watches: []protocol.LeaseWatch{asking}})
	r.answer(protocol.Leases{LeaseWatch: asking})
	r.admit()
}

func TestAdmissionRacingTheBar(t *testing.T) {
	t.Parallel()
	const lanes, rounds = 4, 500
	r := prepare(t, redistest.Start(t), 1, endless)
	barred := map[string]chan struct{}{}
	var working, stopped [lanes * rounds]atomic.Int32
	for i := range lanes * rounds {
		barred[fmt.Sprint(i)] = make(chan struct{})
	}
	r.Syncer = cordonsync.New(cordonsync.Config{
		URL: r.server.URL, Term: 1, LeaseTTL: endless,
		Condition: func(c cordonsync.Condition) { add(r, &r.conditions, c) },
		Leases: func(l protocol.Leases) {
			if l.Barred && stopped[l.Drain].Add(1) == 1 {
				if working[l.Drain].Load() > 0 {
					t.Errorf("instance %s was barred with work running", l.Instance)
				}
				close(barred[l.Instance])
			}
		},
	})
	r.run().check(r.redis.HSet(t.Context(), "drover:planner", "since", 1).Err())

	var admitted atomic.Int32
	work := func(host string, i int) {
		for {
			lease, err := r.worker.Admit(t.Context(), host, fmt.Sprint(i))
			if err != nil {
				if !errors.Is(err, cordon.ErrClosed) {
					t.Error(err)
				}
				return
			}
			admitted.Add(1)
			working[i].Add(1)
			r.check(lease.Renew(t.Context()))
			if stopped[i].Load() > 0 {
				t.Errorf("instance %d has work after it was barred", i)
			}
			working[i].Add(-1)
			r.check(lease.Release(t.Context()))
		}
	}
	var racing sync.WaitGroup
	for lane := range lanes {
		racing.Go(func() {
			host := fmt.Sprint("h", lane)
			for i := lane * rounds; i < (lane+1)*rounds; i++ {
				racing.Go(func() { work(host, i) })
				r.Set(host, draining(protocol.LeaseWatch{Instance: fmt.Sprint(i), Drain: int64(i), Bar: true}))
				<-barred[fmt.Sprint(i)]
				r.Set(host, protocol.HostCordons{})
				work(host, i) // With the cordon going, only the bar keeps this out.
			}
		})
	}
	racing.Wait()
	if admitted.Load() == 0 {
		t.Error("no admission won its race")
	}
	t.Logf("%d admissions in %d races", admitted.Load(), lanes*rounds)
}

func TestLosingDataBarsNothing(t *testing.T) {
	t.Parallel()
	for why, lose := range map[string]func(*rig){
		"lost its data": func(r *rig) { r.check(r.redis.FlushAll(r.t.Context()).Err()) },
		"restarted": func(r *rig) {
			r.server.Stop()
			r.server.Resume()
		},
		"out of touch": func(r *rig) {
			r.check(r.redis.HSet(r.t.Context(), "drover:planner", "seen", 1).Err())
			r.check(r.redis.Del(r.t.Context(), "drover:leases:{h1}:i1").Err())
		},
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start
			if why == "restarted" {
				server = redistest.StartReal
			}
			first := prepare(t, server(t), 1, endless).run()
			first.check(first.redis.HSet(t.Context(), "drover:planner", "since", 1).Err())
			first.redis.Save(t.Context()) // A snapshot that knows of no lease.
			lease := first.admit()
			first.Set("h1", draining(barring))
			first.answer(protocol.Leases{LeaseWatch: barring, Held: 1})
			first.stop()

			// The loss is unseen, so only what is in Redis can tell of it.
			lose(first)
			r := prepare(t, first.server, 2, endless).run()
			r.Set("h1", draining(barring))
			await(r, &r.leases, "doubt", unknown(why))
			r.check(lease.Renew(t.Context()))
			await(r, &r.leases, "the restored lease", func(l protocol.Leases) bool { return l.Held == 1 && !l.Barred })
		})
	}
}

func TestAFlushIsDoubtedForOneLeaseTTL(t *testing.T) {
	t.Parallel()
	r := start(t, brief)
	r.Set("h1", draining(counting))
	r.answer(protocol.Leases{LeaseWatch: counting})
	flushed := time.Now()
	r.check(r.redis.FlushAll(t.Context()).Err())
	r.Set("h1", draining(barring))
	r.answer(protocol.Leases{LeaseWatch: barring, Barred: true})
	if waited := time.Since(flushed); waited < brief-time.Millisecond || !slices.ContainsFunc(all(r, &r.leases), unknown("Redis")) {
		t.Errorf("barred %v after the flush, with the answers %+v", waited, all(r, &r.leases))
	}

	// A bar is restored with no wait, and is sound only after one.
	flushed = time.Now()
	r.check(r.redis.FlushAll(t.Context()).Err())
	r.keys("cordon:{h1}:release/shop", "closed:{h1}:i1")
	if r.ttl("barred:{h1}:i1") <= 0 {
		t.Error("the bar was not restored")
	}
	r.bar(redisdb.SoundBar)
	if waited := time.Since(flushed); waited < brief-time.Millisecond {
		t.Errorf("the bar was sound %v after the flush", waited)
	}
}

func TestAnOutage(t *testing.T) {
	t.Parallel()
	r := start(t, brief)
	r.server.Stop()
	down := r.condition("the outage", func(c cordonsync.Condition) bool { return c.Down != "" }).Down
	if !strings.Contains(down, "cannot be reached") || strings.Contains(down, redistest.Password) {
		t.Errorf("the reason is %q", down)
	}
	r.Set("h1", draining(barring))
	r.answer(protocol.Leases{LeaseWatch: barring, Unknown: down})
	r.server.Resume()
	r.condition("the return", func(c cordonsync.Condition) bool { return c.Down == "" })
	r.answer(protocol.Leases{LeaseWatch: barring, Barred: true})
}

func TestUnreadableLeasesAreUnknown(t *testing.T) {
	t.Parallel()
	r := trusted(t)
	r.check(r.redis.Set(t.Context(), "drover:leases:{h1}:i1", "busy", 0).Err())
	r.Set("h1", draining(barring))
	await(r, &r.leases, "the reason", unknown("drover:leases:{h1}:i1 is not a sorted set"))
}

func TestARestartIsReportedAndBringsNoReleasedLeaseBack(t *testing.T) {
	t.Parallel()
	r := prepare(t, redistest.StartReal(t), 1, brief).run()
	r.worker.LeaseTTL = brief
	lease := r.admit()
	r.check(r.redis.Save(t.Context()).Err())
	r.check(lease.Release(t.Context()))
	r.server.Stop()
	r.server.Resume()
	r.Set("h1", draining(barring))
	r.answer(protocol.Leases{LeaseWatch: barring, Barred: true})
	if losses := all(r, &r.losses); !slices.Contains(losses, "has restarted or failed over") {
		t.Errorf("the losses are %q", losses)
	}
}

func TestEvictionIsReportedAndPutsLeasesInDoubt(t *testing.T) {
	t.Parallel()
	r := prepare(t, redistest.StartReal(t), 1, brief).run()
	configure := func(name, value string) { r.check(r.redis.ConfigSet(t.Context(), name, value).Err()) }
	configure("maxmemory-policy", "volatile-lru")
	r.condition("the policy", func(c cordonsync.Condition) bool { return c.Evicts == "volatile-lru" })

	r.admit()
	configure("maxmemory", "1")
	bustest.Eventually(t, "an eviction", func() bool { return r.redis.Exists(t.Context(), "drover:leases:{h1}:i1").Val() == 0 })
	configure("maxmemory", "0")
	await(r, &r.losses, "the loss", func(how string) bool { return how == "has evicted keys" })
	configure("maxmemory-policy", "noeviction")
	r.condition("its end", func(c cordonsync.Condition) bool { return c.Evicts == "" })
}
