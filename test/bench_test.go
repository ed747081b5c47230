package test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/drover-fleet/drover/test/rig"
	"github.com/drover-fleet/drover/test/stage"
)

// BenchmarkStopAfterLastRequest times a drain's last stretch: from a client's
// hanging up on an instance's only request, by way of the gateway, the planner,
// its store and the provisioner, to the instance's having its stop signal.
func BenchmarkStopAfterLastRequest(b *testing.B) {
	f := rig.Up(b, 1)
	shop := f.App(rig.Web, rig.Routed)
	shop.Apply(passed, "v0")
	var delays []time.Duration
	for b.Loop() {
		call := f.Call(f.Gateway(), fmt.Sprint("v", len(delays)))
		shop.Apply(passed, fmt.Sprint("v", len(delays)+1))
		f.AwaitBlocked("1 request in flight")
		ended := time.Now()
		call.Close()
		rig.Await(b, "the stop", func() bool { return len(f.Journal(call.Instance)) == 2 })
		journal, err := stage.Stage(f.Dir).Journal()
		rig.Check(b, err)
		delays = append(delays, journal[len(journal)-1].Signalled.Sub(ended))
	}
	slices.Sort(delays)
	b.ReportMetric(0, "ns/op") // That is the time of a whole release.
	for _, percent := range []int{50, 99} {
		b.ReportMetric(delays[(len(delays)*percent-1)/100].Seconds()*1000, fmt.Sprintf("p%d-ms", percent))
	}
}
