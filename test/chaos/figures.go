package chaos

import (
	"fmt"
	"time"

	"github.com/drover-fleet/drover/pkg/events"
)

// Figures is what a run saw.
type Figures struct {
	Plan  Plan
	Harms map[Harm]int
	// Lasted is the time under faults, and Settled the time from then until calm.
	Lasted, Settled time.Duration
	// Recoveries counts the times that a planner found the state damaged or lost.
	Recoveries int
	// Verdicts counts those of the applies that the fleet accepted.
	Applies   int
	Verdicts  map[events.ReleaseStatus]int
	Instances int
	// These finished.
	Requests, Streams, Sockets, Jobs int
	// Lost counts the work that failed or was cut, but for what is counted apart.
	Lost  int
	Apart Apart
	// JobsApart were in the hands of a worker that was killed.
	JobsApart int
}

// Traffic describes what became of the work that went through the gateways.
func (f Figures) Traffic() string {
	return fmt.Sprintf(`finished: %d requests, %d streams, %d WebSockets
apart:    %d in flight through a killed gateway, %d on a killed instance; %d tries at a dead gateway`,
		f.Requests, f.Streams, f.Sockets, f.Apart.Gateway, f.Apart.Instance, f.Apart.Refused)
}

func (f Figures) String() string {
	accepted := 0
	for _, n := range f.Verdicts {
		accepted += n
	}
	return fmt.Sprintf(`seed:     %d
faults:   %d in %s, %v; calm %s after the last; %d recoveries of the state
releases: %d accepted of %d tried, %v; %d instances
%s
jobs:     %d finished under a lease, %d apart in the hands of a killed worker
lost:     %d`, f.Plan.Seed, f.Plan.Faults, f.Lasted.Round(time.Second), f.Harms, f.Settled.Round(time.Second), f.Recoveries,
		accepted, f.Applies, f.Verdicts, f.Instances, f.Traffic(), f.Jobs, f.JobsApart, f.Lost)
}
