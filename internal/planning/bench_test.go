package planning_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// BenchmarkRoll rolls 10,000 instances on 1,000 hosts, of which 100 report in each step.
func BenchmarkRoll(b *testing.B) {
	s, now := fleet.New(), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	planning.Step(s, now, planning.Takeover{})
	var hosts []string
	for n := range 1000 {
		hosts = append(hosts, fmt.Sprint("h", n))
		planning.Step(s, now, obey(s, hosts[n]))
	}
	version := uint64(0)
	release := func() {
		version++
		m, err := manifest.Parse(nil, manifest.File{Data: fmt.Appendf(nil,
			`{app: shop, resources: {api: {command: run %d, replicas: 10000, rollout: {batch: "10%%"}}}}`, version)})
		if err != nil {
			b.Fatal(err)
		}
		planning.Step(s, now, planning.Submit{App: m.App, Manifest: m, Event: events.Event{ID: fmt.Sprint(version), Sequence: version}})
		for next := 0; s.Apps["shop"].Running != ""; next = (next + 100) % len(hosts) {
			var reports []planning.Input
			for _, host := range hosts[next : next+100] {
				reports = append(reports, obey(s, host))
			}
			planning.Step(s, now, reports...)
		}
	}
	release()
	for b.Loop() {
		release()
	}
}

// obey returns the report of a host that has done all that it was asked.
func obey(s *fleet.State, host string) planning.HostReport {
	report := planning.HostReport{Host: host, Info: protocol.HostInfo{Drivers: []string{manifest.DriverProcess}}, Observed: map[string]protocol.Observation{}}
	if s.Hosts[host] == nil {
		return report
	}
	for id, i := range s.Hosts[host].Instances {
		seen := protocol.Observation{State: events.InstanceRunning, Run: 1, Verdict: protocol.Verdict{Run: 1, Health: events.Healthy, Started: true}}
		switch s.Assignment(i).Want {
		case protocol.WantPrepare:
			seen = protocol.Observation{State: events.InstancePrepared}
		case protocol.WantStop:
			seen.State = events.InstanceStopped
		}
		report.Observed[id] = seen
	}
	return report
}
