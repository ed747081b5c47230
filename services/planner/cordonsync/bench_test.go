package cordonsync_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/redistest"
	"github.com/drover-fleet/drover/services/planner/cordonsync"
)

// BenchmarkReleaseToBar times the release of a last lease to the report of the
// bar, in a fleet of 1,000 hosts.
func BenchmarkReleaseToBar(b *testing.B) {
	r := prepare(b, redistest.StartReal(b), 1, endless)
	answers := make(chan protocol.Leases, 8)
	r.Syncer = cordonsync.New(cordonsync.Config{
		URL: r.server.URL, LeaseTTL: endless,
		Condition: func(c cordonsync.Condition) { add(r, &r.conditions, c) },
		Leases:    func(l protocol.Leases) { answers <- l },
	})
	for i := range 1000 {
		r.Set(fmt.Sprint("h", i), protocol.HostCordons{})
	}
	r.run().check(r.redis.HSet(b.Context(), "drover:planner", "since", 1).Err())
	var delays []time.Duration
	for b.Loop() {
		instance := fmt.Sprint(len(delays))
		lease, err := r.worker.Admit(b.Context(), "h1", instance)
		if err != nil {
			b.Fatal(err)
		}
		r.Set("h1", draining(protocol.LeaseWatch{Instance: instance, Bar: true}))
		<-answers
		released := time.Now()
		r.check(lease.Release(b.Context()))
		if answer := <-answers; !answer.Barred {
			b.Fatalf("the answer is %+v", answer)
		}
		delays = append(delays, time.Since(released))
	}
	slices.Sort(delays)
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(delays[len(delays)*99/100].Seconds()*1000, "p99-ms")
}
