package cordonsync_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/internal/testkit/redistest"
	"github.com/drover-fleet/drover/pkg/cordon"
	"github.com/drover-fleet/drover/services/planner/cordonsync"
)

const (
	releaseKey = "cordon:{h1}:release/shop"
	hostKey    = "closed:{h1}"
	i1Key      = "closed:{h1}:i1"
)

func TestRecordsFollowTheContract(t *testing.T) {
	t.Parallel()
	r := start(t, endless)
	made := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	r.Set("h1", cordons(release(time.Hour, "i1"), protocol.Cordon{
		Owner: "ops", Reason: "a \"disk\"\n🐄", CreatedAt: made, RenewedAt: made.Add(time.Hour), ExpiresAt: made.AddDate(100, 0, 0),
	}))
	r.keys(releaseKey, i1Key, "cordon:{h1}:ops", hostKey)
	const want = `{"host":"h1","owner":"ops","reason":"a \"disk\"\n🐄","scope":"host","instances":[],` +
		`"created_at":"2020-01-02T03:04:05Z","renewed_at":"2020-01-02T04:04:05Z","expires_at":"2120-01-02T03:04:05Z"}`
	if got := r.redis.Get(t.Context(), "drover:cordon:{h1}:ops").Val(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	got := r.records()[1]
	if got.Scope != cordon.ScopeInstances || got.Instances[0].TargetVersion != "2" || got.ExpiresAt.Sub(got.RenewedAt) != time.Hour {
		t.Errorf("the release's record is %+v", got)
	}
	r.lasts(releaseKey, time.Hour)
	r.lasts(i1Key, time.Hour)
}

func TestOwnersOutliveEachOther(t *testing.T) {
	t.Parallel()
	r := start(t, endless)
	rolling, long, short := release(time.Hour, "i1"), manual("long", 5*time.Hour), manual("short", 2*time.Hour)
	r.Set("h1", protocol.HostCordons{Paused: true, Cordons: []protocol.Cordon{rolling, long, short}})
	r.keys(hostKey, i1Key, releaseKey, "cordon:{h1}:long", "cordon:{h1}:short")
	if ttl := r.ttl(hostKey); ttl != -1 {
		t.Errorf("a pause expires in %v", ttl)
	}
	r.Set("h1", cordons(long, short))
	r.keys(hostKey, "cordon:{h1}:long", "cordon:{h1}:short")
	r.lasts(hostKey, 5*time.Hour)
	r.Set("h1", cordons(rolling, short))
	r.keys(hostKey, i1Key, releaseKey, "cordon:{h1}:short")
	r.lasts(hostKey, 2*time.Hour)
	r.Set("h1", cordons(rolling))
	r.keys(i1Key, releaseKey)
	r.Set("h1", protocol.HostCordons{Paused: true})
	r.keys(hostKey)
	r.Set("h1", protocol.HostCordons{})
	r.keys()
	if left, lapsed := r.redis.Keys(t.Context(), "*{h1}*").Val(), all(r, &r.lapsed); len(left)+len(lapsed) > 0 {
		t.Errorf("%v are left, and %v lapsed", left, lapsed)
	}
}

func TestCordonsAreRenewedUntilTheSyncerStops(t *testing.T) {
	t.Parallel()
	r := start(t, endless)
	c := release(time.Second, "i1")
	r.Set("h1", cordons(c, manual("ops", 300*time.Millisecond)))
	var records []cordon.Record
	bustest.Eventually(t, "the release's cordon alone, past its TTL", func() bool {
		records = r.records()
		return len(records) == 1 && records[0].RenewedAt.Sub(c.CreatedAt) > c.TTL
	})
	if !records[0].CreatedAt.Equal(c.CreatedAt) || slices.Contains(all(r, &r.lapsed), "h1 ops") {
		t.Errorf("the record is %+v, and %v lapsed", records[0], all(r, &r.lapsed))
	}
	r.Set("h2", cordons(release(time.Hour)))
	r.keys(releaseKey, i1Key, "cordon:{h2}:release/shop", "closed:{h2}")
	r.stop()
	r.keys("cordon:{h2}:release/shop", "closed:{h2}")
}

func TestWhatRedisLosesIsWrittenAgain(t *testing.T) {
	t.Parallel()
	del := func(key string) func(*rig) {
		return func(r *rig) { r.check(r.redis.Del(r.t.Context(), "drover:"+key).Err()) }
	}
	for name, c := range map[string]struct {
		lose   func(*rig)
		lapsed []string
	}{
		"flush":      {func(r *rig) { r.check(r.redis.FlushAll(r.t.Context()).Err()) }, []string{"h1 release/shop"}},
		"restart":    {func(r *rig) { r.server.Stop(); r.server.Resume() }, []string{"h1 release/shop"}},
		"record":     {del(releaseKey), []string{"h1 release/shop"}},
		"closed key": {del(i1Key), nil},
		"pause":      {del(hostKey), nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, 3*time.Second)
			r.Set("h1", protocol.HostCordons{Paused: true, Cordons: []protocol.Cordon{release(time.Hour, "i1")}})
			r.keys(releaseKey, i1Key, hostKey)
			r.settle() // A write whose answer is lost is not known to have been made.
			c.lose(r)
			r.keys(releaseKey, i1Key, hostKey)
			r.settle()
			if got := all(r, &r.lapsed); !slices.Equal(got, c.lapsed) {
				t.Errorf("%v lapsed", got)
			}
		})
	}
}

func TestAnOlderSnapshotBringsNoCordonBack(t *testing.T) {
	t.Parallel()
	r := prepare(t, redistest.StartReal(t), 1, brief).run()
	r.Set("h1", protocol.HostCordons{Paused: true})
	r.keys(hostKey)
	r.check(r.redis.Save(t.Context()).Err())
	r.Set("h1", protocol.HostCordons{})
	r.keys()
	r.server.Stop()
	r.server.Resume()
	r.keys()
}

func TestTakeover(t *testing.T) {
	t.Parallel()
	old := start(t, endless)
	kept, gone := release(time.Hour, "i1"), release(time.Hour)
	kept.CreatedAt, gone.CreatedAt = time.Now().Add(-2*time.Hour), time.Now().Add(-2*time.Hour)
	old.Set("h1", protocol.HostCordons{Paused: true, Cordons: []protocol.Cordon{kept, manual("ops", time.Hour)}})
	old.keys(releaseKey, i1Key, hostKey, "cordon:{h1}:ops")

	r := prepare(t, old.server, 2, endless)
	r.Set("h1", cordons(kept))
	r.Set("h2", cordons(gone))
	r.Set("h3", cordons(release(time.Hour)))
	r.run()
	want := []string{releaseKey, i1Key, "cordon:{h2}:release/shop", "closed:{h2}", "cordon:{h3}:release/shop", "closed:{h3}"}
	r.keys(want...)
	if lapsed, first := all(r, &r.lapsed), all(r, &r.conditions)[0]; !slices.Equal(lapsed, []string{"h2 release/shop"}) || len(first.Strange) > 0 {
		t.Errorf("%v lapsed, and the condition is %+v", lapsed, first)
	}

	old.Set("h1", protocol.HostCordons{})
	old.Set("h4", draining(barring))
	await(old, &old.leases, "the fence", unknown("a later term (2)"))
	r.keys(want...)
	if r.ttl("barred:{h4}:i1") > 0 {
		t.Error("a deposed planner barred an instance")
	}
}

func TestAFleetMadeAnewOutwaitsTheOldTerm(t *testing.T) {
	t.Parallel()
	old := prepare(t, redistest.Start(t), 9, brief).run()
	r := prepare(t, old.server, 1, brief/2).run()
	r.Set("h1", protocol.HostCordons{Paused: true})
	old.stop()
	r.keys(hostKey)
}

func TestStrangeKeysAreReportedAndKept(t *testing.T) {
	t.Parallel()
	r := start(t, brief)
	strange := []string{"drover:cordon:odd", "drover:cordon:{h1}:junk", "drover:cordon:{h1}:list", "drover:cordon:{h1}:other"}
	r.check(r.redis.MSet(t.Context(), strange[0], "", strange[1], "{", strange[3], `{"host":"h1","owner":"other","scope":"host"}`).Err())
	r.check(r.redis.LPush(t.Context(), strange[2], "x").Err())
	r.check(r.redis.Set(t.Context(), "drover:closed:{h1}:i9", "1", 0).Err())
	r.Set("h1", cordons(release(time.Hour, "i1")))
	r.condition("the strange keys", func(c cordonsync.Condition) bool { return slices.Equal(c.Strange, strange) })
	r.settle()
	r.Set("h1", protocol.HostCordons{})
	r.keys("cordon:odd", "cordon:{h1}:junk", "cordon:{h1}:list", "cordon:{h1}:other", "closed:{h1}:i9")
	r.check(r.redis.Del(t.Context(), strange...).Err())
	r.condition("their end", func(c cordonsync.Condition) bool { return len(c.Strange) == 0 })
}

func TestAnIdleFleetIsNotWrittenAgain(t *testing.T) {
	t.Parallel()
	r := start(t, endless)
	for i := range 1000 {
		r.Set(fmt.Sprint("h", i), cordons(release(time.Hour)))
	}
	r.settle()
	before := r.records()
	r.settle()
	if size := r.redis.DBSize(t.Context()).Val(); size < 3000 || !before[0].RenewedAt.Equal(r.records()[0].RenewedAt) {
		t.Errorf("with %d keys, %+v became %+v", size, before, r.records())
	}
}

func TestURLs(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"", "127.0.0.1:1", "http://:s3cret@127.0.0.1:1", "redis://:s3cret@127.0.0.1:1/x", "redis://:s3cret/x@127.0.0.1:1",
		"redis://u:1/s3cret@127.0.0.1:1", "redis://u:1?s3cret@127.0.0.1:1", "redis://:s3cret%zz@127.0.0.1:1",
	} {
		if err := cordonsync.CheckURL(url); err == nil || strings.Contains(err.Error(), "s3cret") || !strings.Contains(err.Error(), "redis://") {
			t.Errorf("%q gives %v", url, err)
		}
	}
	if cordonsync.New(cordonsync.Config{URL: "nonsense"}).Run(t.Context()) == nil {
		t.Error("a syncer ran on a bad URL")
	}
	server := redistest.Start(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var down string
	err := cordonsync.New(cordonsync.Config{
		URL: strings.Replace(server.URL, redistest.Password, "s3cret", 1),
		Condition: func(c cordonsync.Condition) {
			down = c.Down
			stop()
		},
	}).Run(ctx)
	if err != nil || !strings.Contains(down, "WRONGPASS") || strings.Contains(down, "s3cret") {
		t.Errorf("a wrong password gives %q, %v", down, err)
	}
}
