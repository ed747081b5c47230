package store_test

import (
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/store"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
)

func TestARecordMayBeLargerThanAMessage(t *testing.T) {
	t.Parallel()
	conn := bustest.Start(t).Connect()
	w := open(t, conn)
	for n, step := range []struct{ size, others int }{{1200 << 10, 0}, {600 << 10, 0}, {1200 << 10, 1000}, {10, 0}, {400 << 10, 0}, {0, 0}} {
		host := &fleet.Host{Name: "large", Info: protocol.HostInfo{Address: strings.Repeat("é", step.size/2)}}
		if n%2 == 1 {
			w = open(t, conn)
		}
		commit(t, w, append(decision(1, step.others), fleet.Change{Record: host, Deleted: step.size == 0}))
		dump, err := store.Export(t.Context(), conn)
		if err != nil {
			t.Fatal(err)
		}
		for key := range dump.Records {
			if key != "meta" && !strings.HasPrefix(key, "host.") {
				t.Errorf("step %d left %s behind", n, key)
			}
		}
		state, err := dump.State()
		if err != nil {
			t.Fatal(err)
		}
		if got := state.Hosts["large"]; (got == nil) != (step.size == 0) || got != nil && got.Info.Address != host.Info.Address {
			t.Errorf("step %d: the record of %d bytes did not come back as it was", n, step.size)
		}
	}
}
