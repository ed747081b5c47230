package cordonsync

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/redisdb"
)

// If the syncer never writes again, an instance is closed at any later time exactly when a
// pause or an unexpired cordon covers it.
func TestClosedKeysLastAsLongAsWhatClosesThem(t *testing.T) {
	t.Parallel()
	const h = redisdb.Host("h1")
	now := time.Unix(1e9, 0)
	instances := rapid.SampledFrom([]string{"a", "b", "c"})
	rapid.Check(t, func(t *rapid.T) {
		want := protocol.HostCordons{Paused: rapid.Bool().Draw(t, "paused")}
		instance, later := instances.Draw(t, "instance"), time.Duration(rapid.IntRange(0, 9).Draw(t, "later"))*time.Minute
		covered := want.Paused
		for owner := range rapid.IntRange(0, 4).Draw(t, "cordons") {
			lasts := time.Duration(rapid.IntRange(-2, 9).Draw(t, "lasts")) * time.Minute
			c := protocol.Cordon{Owner: fmt.Sprint(owner), ExpiresAt: now.Add(lasts)}
			if lasts > 0 && rapid.Bool().Draw(t, "renewed") {
				c.TTL, c.ExpiresAt = lasts, time.Time{}
			}
			named := rapid.SliceOfN(instances, 0, 2).Draw(t, "named")
			for _, id := range named {
				c.Instances = append(c.Instances, protocol.CordonedInstance{ID: id})
			}
			want.Cordons = append(want.Cordons, c)
			covered = covered || lasts > later && (len(named) == 0 || slices.Contains(named, instance))
		}
		closed := slices.ContainsFunc(entries(h, want, now, time.Hour), func(e entry) bool {
			return (e.Key == h.Closed() || e.Key == h.InstanceClosed(instance)) && (e.TTL == 0 || e.TTL.duration() > later)
		})
		if closed != covered {
			t.Fatalf("closed is %v, and covered %v", closed, covered)
		}
	})
}
