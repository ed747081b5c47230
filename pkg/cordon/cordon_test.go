package cordon_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/internal/testkit/redistest"
	"github.com/drover-fleet/drover/pkg/cordon"
)

const (
	hostKey     = "drover:closed:{h1}"
	instanceKey = "drover:closed:{h1}:i1"
	barKey      = "drover:barred:{h1}:i1"
	leasesKey   = "drover:leases:{h1}:i1"
)

func connect(t *testing.T) cordon.Client { return cordon.Client{Redis: redistest.Start(t).Connect()} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func held(t *testing.T, c cordon.Client) int64 { return c.Redis.ZCard(t.Context(), leasesKey).Val() }

func TestWhatCloses(t *testing.T) {
	t.Parallel()
	c := connect(t)
	for key, want := range map[string]bool{
		hostKey: true, instanceKey: true, barKey: true, "drover:closed:{h1}:i2": false, "drover:closed:{h2}": false,
	} {
		must(t, c.Redis.FlushAll(t.Context()).Err())
		must(t, c.Redis.Set(t.Context(), key, 1, 0).Err())
		instance, err := c.Closed(t.Context(), "h1", "i1")
		must(t, err)
		host, err := c.Closed(t.Context(), "h1", "")
		must(t, err)
		_, err = c.Admit(t.Context(), "h1", "i1")
		if instance != want || host != (key == hostKey) || errors.Is(err, cordon.ErrClosed) != want || (held(t, c) == 0) != want {
			t.Errorf("with %s: instance closed %v, host closed %v, admission %v, %d held", key, instance, host, err, held(t, c))
		}
	}
}

func TestBadNamesReachNoKey(t *testing.T) {
	t.Parallel()
	var c cordon.Client
	_, closed := c.Closed(t.Context(), "h1}:i1", "")
	_, admitted := c.Admit(t.Context(), "h1", "")
	_, _, listed := c.Records(t.Context(), "*")
	for _, err := range []error{closed, admitted, listed} {
		if err == nil || !strings.Contains(err.Error(), "is not a valid") {
			t.Errorf("got %v", err)
		}
	}
}

func TestRecordsSetAsideWhatCannotBeParsed(t *testing.T) {
	t.Parallel()
	c := connect(t)
	const at = "drover:cordon:{h1}:"
	must(t, c.Redis.MSet(t.Context(),
		at+"release/shop", `{"host":"h1","owner":"release/shop","scope":"instances","instances":[{"id":"i1"}],"later":1}`,
		at+"ops", `{"host":"h1","owner":"ops","scope":"host"}`,
		at+"a", `{"host":`, at+"b", "null", at+"c", `{"host":"h1","owner":"c","scope":"rack"}`,
		"drover:cordon:{h10}:ops", "of another host").Err())
	must(t, c.Redis.LPush(t.Context(), at+"d", 1).Err())
	records, unreadable, err := c.Records(t.Context(), "h1")
	must(t, err)
	if len(records) != 2 || records[0].Owner != "ops" || records[1].Instances[0].ID != "i1" ||
		!slices.Equal(unreadable, []string{at + "a", at + "b", at + "c", at + "d"}) {
		t.Errorf("got %+v and %v", records, unreadable)
	}
}

func TestALostLeaseIsRestoredWhateverIsClosed(t *testing.T) {
	t.Parallel()
	c := connect(t)
	lease, err := c.Admit(t.Context(), "h1", "i1")
	must(t, err)
	must(t, c.Redis.FlushAll(t.Context()).Err())
	must(t, c.Redis.MSet(t.Context(), hostKey, 1, instanceKey, 1, barKey, 1).Err())
	if err := lease.Renew(t.Context()); err != nil || held(t, c) != 1 {
		t.Errorf("got %v, with %d held", err, held(t, c))
	}
}

func TestALeaseRunsOutAtTheLimitAndItsRecordStays(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	c := connect(t)
	c.LeaseTTL = time.Hour
	_, err := c.Admit(t.Context(), "h1", "i1")
	must(t, err)
	expiry := time.UnixMilli(int64(c.Redis.ZRangeWithScores(t.Context(), leasesKey, 0, 0).Val()[0].Score))
	if left, ttl := time.Until(expiry), c.Redis.PTTL(t.Context(), leasesKey).Val(); left > 15*time.Second || ttl < 29*day || ttl > 30*day {
		t.Errorf("the lease has %v left, and its key %v", left, ttl)
	}
}

func TestHoldOutlastsAnOutageAndItsContext(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	warnings := make(chan error, 100)
	c := cordon.Client{Redis: server.Connect(), LeaseTTL: 150 * time.Millisecond, Warn: func(err error) { warnings <- err }}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := errors.New("the work's own")
	err := c.Hold(ctx, "h1", "i1", func() error {
		cancel()
		server.Stop()
		if err := <-warnings; !strings.Contains(err.Error(), "not renewed") {
			t.Errorf("the warning is %v", err)
		}
		server.Resume()
		bustest.Eventually(t, "the lease to be restored", func() bool { return held(t, c) == 1 })
		must(t, c.Redis.Set(t.Context(), barKey, 1, 0).Err())
		return result
	})
	if !errors.Is(err, result) || held(t, c) != 0 {
		t.Errorf("got %v, with %d held", err, held(t, c))
	}
	if err := c.Hold(t.Context(), "h1", "i1", func() error { return result }); !errors.Is(err, cordon.ErrClosed) {
		t.Errorf("when barred: %v", err)
	}
}

func TestHoldReleasesOnAPanic(t *testing.T) {
	t.Parallel()
	c := connect(t)
	defer func() {
		if recover() == nil || held(t, c) != 0 {
			t.Errorf("%d held", held(t, c))
		}
	}()
	_ = c.Hold(t.Context(), "h1", "i1", func() error { panic("in the work") })
}

func TestOtherLeasesLeaveOneThatRanOutOnRecord(t *testing.T) {
	t.Parallel()
	c := connect(t)
	must(t, c.Redis.ZAdd(t.Context(), leasesKey, redis.Z{Score: 1, Member: "frozen"}).Err())
	lease, err := c.Admit(t.Context(), "h1", "i1")
	must(t, err)
	must(t, errors.Join(lease.Renew(t.Context()), lease.Release(t.Context())))
	if left := c.Redis.ZRange(t.Context(), leasesKey, 0, -1).Val(); !slices.Equal(left, []string{"frozen"}) {
		t.Errorf("%v are left", left)
	}
}

func TestHoldRepeatsAReleaseThatFailed(t *testing.T) {
	t.Parallel()
	server := redistest.StartReal(t)
	c := cordon.Client{Redis: server.Connect(), LeaseTTL: 150 * time.Millisecond}
	must(t, c.Hold(t.Context(), "h1", "i1", func() error {
		defer server.Stop()
		return errors.Join(c.Redis.Persist(t.Context(), leasesKey).Err(), c.Redis.Save(t.Context()).Err())
	}))
	server.Resume()
	bustest.Eventually(t, "the release", func() bool {
		left, err := c.Redis.ZCard(t.Context(), leasesKey).Result()
		return err == nil && left == 0
	})
}

func TestARenewalThatComesLateDoesNotOutliveTheRelease(t *testing.T) {
	t.Parallel()
	c := connect(t)
	c.LeaseTTL = 150 * time.Millisecond
	lease, err := c.Admit(t.Context(), "h1", "i1")
	must(t, err)
	late, cancel := context.WithCancel(t.Context())
	if cancel(); lease.Renew(late) == nil {
		t.Fatal("the renewal did not fail")
	}
	// The renewal lands just behind the first release.
	restore, id := sync.Once{}, c.Redis.ZRange(t.Context(), leasesKey, 0, 0).Val()[0]
	c.Redis.(*redis.Client).AddHook(afterEach(func(cmd redis.Cmder) {
		if strings.HasPrefix(cmd.Name(), "eval") && cmd.Err() == nil {
			restore.Do(func() { must(t, c.Redis.ZAdd(t.Context(), leasesKey, redis.Z{Score: 1, Member: id}).Err()) })
		}
	}))
	must(t, lease.Release(t.Context()))
	bustest.Eventually(t, "the lease to go", func() bool { return held(t, c) == 0 })
}

// An afterEach is a hook that is called after each command.
type afterEach func(redis.Cmder)

func (afterEach) DialHook(next redis.DialHook) redis.DialHook { return next }

func (afterEach) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (do afterEach) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		cmd.SetErr(next(ctx, cmd))
		do(cmd)
		return cmd.Err()
	}
}
