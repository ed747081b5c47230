package provisioner

import (
	"testing"
	"time"
)

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	var r record
	now := time.Now()
	for _, ms := range []int64{200, 400, 800, 1600, 3200, 6400, 12800, 25600, 30000, 30000} {
		if r.backOff(now); r.RetryAt.Sub(now).Milliseconds() != ms {
			t.Fatalf("waits %s, want %dms", r.RetryAt.Sub(now), ms)
		}
	}
}

func TestASteadyRunResetsTheBackoff(t *testing.T) {
	started := time.Now()
	for uptime, want := range map[time.Duration]time.Duration{59 * time.Second: lastBackoff, time.Minute: 0} {
		r := record{StartedAt: started, Backoff: lastBackoff}
		if r.resetBackoffIfSteady(started.Add(uptime)); r.Backoff != want {
			t.Errorf("after %s the backoff is %s, want %s", uptime, r.Backoff, want)
		}
	}
}
