package bus_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
)

func numbered(count int) (all []events.Event, ids []string) {
	for n := range count {
		ids = append(ids, strconv.Itoa(n))
		all = append(all, events.New("/test", ids[n], time.Now(), events.HostChanged{Host: "h1"}))
	}
	return all, ids
}

func TestRepeatedEventsAreStoredOnceAndInOrder(t *testing.T) {
	conn := bustest.Start(t).Connect()
	all, ids := numbered(bus.MaxBatch + 40)
	for _, part := range [][]events.Event{all[:3], all[:20], all[20:], all[len(all)-20:]} {
		if err := conn.Publish(t.Context(), part...); err != nil {
			t.Fatal(err)
		}
	}
	if got := bustest.EventIDs(t, conn); !slices.Equal(got, ids) {
		t.Errorf("stored %v", got)
	}
}

func TestDeliverDropsOnlyWhatCanNeverBeStored(t *testing.T) {
	conn := bustest.Start(t).Connect()
	all, ids := numbered(30)
	all[4].Scope = "*"
	all[21].Data = fmt.Appendf(nil, "%q", strings.Repeat("x", 1<<20))
	var dropped []string
	if err := conn.Deliver(t.Context(), all, func(e events.Event, _ error) { dropped = append(dropped, e.ID) }); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(dropped, []string{"4", "21"}) {
		t.Errorf("dropped %v", dropped)
	}
	if got := bustest.EventIDs(t, conn); !slices.Equal(got, slices.Concat(ids[:4], ids[5:21], ids[22:])) {
		t.Errorf("stored %v", got)
	}
}
