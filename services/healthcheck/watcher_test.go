package healthcheck

import (
	"testing"
	"time"
)

func TestOnlyDistantAlarmsShareATick(t *testing.T) {
	t.Parallel()
	now := firstTick.Add(time.Hour)
	for wait, want := range map[time.Duration]time.Duration{
		25 * time.Millisecond:    25 * time.Millisecond,
		999 * time.Millisecond:   999 * time.Millisecond,
		10001 * time.Millisecond: 10010 * time.Millisecond,
		10009 * time.Millisecond: 10010 * time.Millisecond,
	} {
		if got := onTick(now, now.Add(wait)).Sub(now); got != want {
			t.Errorf("a wait of %s became %s, want %s", wait, got, want)
		}
	}
}
