package cordonsync_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/internal/testkit/redistest"
	"github.com/drover-fleet/drover/pkg/cordon"
	"github.com/drover-fleet/drover/services/planner/cordonsync"
)

const (
	// brief is a lease TTL that a test can wait out.
	brief = 600 * time.Millisecond
	// endless is a lease TTL under which none of the syncer's timers fires in a test.
	endless = 10 * time.Hour
)

// A rig is a syncer, its Redis, and all that it has reported.
type rig struct {
	*cordonsync.Syncer
	t      testing.TB
	server *redistest.Server
	redis  *redis.Client
	worker cordon.Client
	stop   func()

	mu         sync.Mutex
	leases     []protocol.Leases
	lapsed     []string
	losses     []string
	conditions []cordonsync.Condition
}

func start(t testing.TB, leaseTTL time.Duration) *rig {
	return prepare(t, redistest.Start(t), 1, leaseTTL).run()
}

func prepare(t testing.TB, server *redistest.Server, term int64, leaseTTL time.Duration) *rig {
	return prepareAs(t, server, cordonsync.Config{Term: term, LeaseTTL: leaseTTL})
}

func prepareAs(t testing.TB, server *redistest.Server, as cordonsync.Config) *rig {
	r := &rig{t: t, server: server, redis: server.Connect()}
	r.worker = cordon.Client{Redis: r.redis}
	r.Syncer = cordonsync.New(cordonsync.Config{
		URL: server.URL, Fleet: as.Fleet, RecoveredAt: as.RecoveredAt, Term: as.Term, LeaseTTL: as.LeaseTTL,
		Lost:      func(how string) { add(r, &r.losses, how) },
		Leases:    func(l protocol.Leases) { add(r, &r.leases, l) },
		Lapsed:    func(host, owner string) { add(r, &r.lapsed, host+" "+owner) },
		Condition: func(c cordonsync.Condition) { add(r, &r.conditions, c) },
	})
	return r
}

func (r *rig) run() *rig {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.check(r.Run(ctx)) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(r.stop)
	r.condition("a first condition", func(cordonsync.Condition) bool { return true })
	return r
}

// trusted starts a syncer with no timers on a Redis whose last loss is long past.
func trusted(t testing.TB) *rig {
	r := start(t, endless)
	r.check(r.redis.HSet(t.Context(), "drover:planner", "since", 1).Err())
	return r
}

func add[T any](r *rig, list *[]T, item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, item)
}

func all[T any](r *rig, list *[]T) []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(*list)
}

// await waits until the last item of a list is as wanted.
func await[T any](r *rig, list *[]T, what string, wanted func(T) bool) (last T) {
	r.t.Helper()
	bustest.Eventually(r.t, what, func() bool {
		items := all(r, list)
		if len(items) == 0 {
			return false
		}
		last = items[len(items)-1]
		return wanted(last)
	})
	return last
}

func (r *rig) condition(what string, wanted func(cordonsync.Condition) bool) cordonsync.Condition {
	r.t.Helper()
	return await(r, &r.conditions, what, wanted)
}

func (r *rig) answer(want protocol.Leases) {
	r.t.Helper()
	await(r, &r.leases, "the leases to be as wanted", func(l protocol.Leases) bool { return l == want })
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Error(err)
	}
}

func (r *rig) admit() *cordon.Lease {
	r.t.Helper()
	lease, err := r.worker.Admit(r.t.Context(), "h1", "i1")
	if err != nil {
		r.t.Fatal(err)
	}
	return lease
}

// keys waits until the cordon and closed keys are exactly these, less "drover:".
func (r *rig) keys(want ...string) {
	r.t.Helper()
	want = slices.Clone(want)
	for i := range want {
		want[i] = "drover:" + want[i]
	}
	slices.Sort(want)
	bustest.Eventually(r.t, "the keys to be as wanted", func() bool {
		got, err := r.redis.Keys(r.t.Context(), "drover:c*").Result()
		slices.Sort(got)
		return err == nil && slices.Equal(got, want)
	})
}

func (r *rig) bar(want string) {
	r.t.Helper()
	bustest.Eventually(r.t, "the bar to be "+want, func() bool { return r.redis.Get(r.t.Context(), "drover:barred:{h1}:i1").Val() == want })
}

func (r *rig) ttl(key string) time.Duration { return r.redis.PTTL(r.t.Context(), "drover:"+key).Val() }

// lasts checks a key's TTL, give or take the time that a slow test may have run.
func (r *rig) lasts(key string, want time.Duration) {
	r.t.Helper()
	if ttl := r.ttl(key); ttl > want+time.Millisecond || ttl < want-10*time.Minute {
		r.t.Errorf("%s lasts %v, want %v", key, ttl, want)
	}
}

func (r *rig) records() []cordon.Record {
	r.t.Helper()
	records, _, err := r.worker.Records(r.t.Context(), "h1")
	r.check(err)
	return records
}

// settle waits until the syncer has finished a step that began after the call. Hosts are
// written in no order, so only a second answer proves the first step over.
func (r *rig) settle() {
	r.t.Helper()
	for drain := range int64(2) {
		watch := protocol.LeaseWatch{Instance: "marker", Drain: drain}
		r.Set("marker", protocol.HostCordons{Watches: []protocol.LeaseWatch{watch}})
		await(r, &r.leases, "a step", func(l protocol.Leases) bool { return l.LeaseWatch == watch })
	}
	r.Set("marker", protocol.HostCordons{})
}

func release(ttl time.Duration, instances ...string) protocol.Cordon {
	c := protocol.Cordon{Owner: "release/shop", Reason: "v2", CreatedAt: time.Now(), TTL: ttl}
	for _, id := range instances {
		c.Instances = append(c.Instances, protocol.CordonedInstance{ID: id, CreatedAt: c.CreatedAt, TargetVersion: "2"})
	}
	return c
}

func manual(owner string, left time.Duration) protocol.Cordon {
	now := time.Now()
	return protocol.Cordon{Owner: owner, CreatedAt: now, RenewedAt: now, ExpiresAt: now.Add(left)}
}

func cordons(list ...protocol.Cordon) protocol.HostCordons {
	return protocol.HostCordons{Cordons: list}
}

func draining(watch protocol.LeaseWatch) protocol.HostCordons {
	return protocol.HostCordons{Cordons: []protocol.Cordon{release(time.Hour, watch.Instance)}, Watches: []protocol.LeaseWatch{watch}}
}
