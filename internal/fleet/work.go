package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// Work returns the host's answer to the instance's latest round, if it has come.
func (i *Instance) Work() protocol.Work {
	if i.Observed.Work.Round != i.Round {
		return protocol.Work{}
	}
	return i.Observed.Work
}

// Gone reports whether i has no process and is sure to get none.
func (i *Instance) Gone() bool { return i.Ended() || i.Work().State == protocol.WorkGone }

// Able reports whether i could take work, going by its host's last report.
func (s *State) Able(i *Instance) bool {
	resumed := i.Round == 0 || s.SpecOf(i).Drain.Quiet == nil && !i.QuietSent || i.Work().State == protocol.WorkOpen
	return i.Drain == nil && resumed && i.Observed.Serving()
}

// Open reports whether i is to be sent work.
func (s *State) Open(i *Instance) bool { return i.Ready() && s.Able(i) }

// DrainsByExit reports whether only i's own exit can show that its work is done.
func (s *State) DrainsByExit(i *Instance) bool {
	return !i.Offered() && len(s.SpecOf(i).Measures()) == 0
}

// LeavesWithCordon reports whether i is stopped although its host is held, since a
// cordon is emptying that host and nothing else can show that i is idle.
func (s *State) LeavesWithCordon(i *Instance) bool {
	return s.HostOf(i).Emptying() && s.SpecOf(i).Kind == manifest.Service && s.DrainsByExit(i)
}

// Measures names the ways in which an instance's work can be counted.
func (p *Spec) Measures() []string {
	var ways []string
	if p.Routed() {
		ways = append(ways, "gateway counts")
	}
	if p.Drain.Busy != nil {
		ways = append(ways, "its busy probe")
	}
	if p.Remote() {
		ways = append(ways, "its driver's count of work")
	}
	if p.Drain.Leases {
		ways = append(ways, "leases")
	}
	return ways
}

// Blockers says what keeps an instance from being drained. It is drained when
// there is nothing.
func (s *State) Blockers(i *Instance) []string {
	switch {
	case i.Drain == nil:
		return nil
	case s.Silent(i.Host):
		return []string{"its host is silent"}
	case s.Meta.Recovering:
		return []string{cmp.Or(s.Meta.RecoveryCause, "the fleet has just been restored from a backup")}
	case i.Observed.Withheld != "" && i.Observed.State == events.InstanceStopping:
		return []string{"it has had its stop signal, and its host holds back the kill: " + i.Observed.Withheld}
	case i.Observed.Withheld != "":
		return []string{"its host holds back the stop signal: " + i.Observed.Withheld}
	case (i.Stopping() || i.Gone()) && commandBlocker(i) != "":
		return []string{commandBlocker(i)}
	case i.Stopping() && i.Drain.Patient:
		return []string{"it has had its stop signal and has yet to exit"}
	case i.Observed.Remote.Undeleted != "":
		return []string{"it cannot be deleted: " + i.Observed.Remote.Undeleted}
	case i.Stopping(), i.Gone():
		return nil
	}
	var blockers []string
	for _, name := range slices.Sorted(maps.Keys(i.Drain.Gateways)) {
		blockers = append(blockers, s.gatewayBlocker(name, i.Drain.Gateways[name]))
	}
	for _, user := range s.Users(i) {
		blockers = append(blockers, user.ID+" still uses its outputs")
	}
	return slices.DeleteFunc(append(blockers, s.workBlocker(i), s.leaseBlocker(i), commandBlocker(i)), func(b string) bool { return b == "" })
}

func commandBlocker(i *Instance) string {
	if len(i.Observed.Commands) == 0 {
		return ""
	}
	return "`drover exec` is running " + plain.List(i.Observed.Commands) + " in it"
}

func (s *State) gatewayBlocker(name string, inFlight int) string {
	switch {
	case s.Gateways[name].State == events.Silent:
		return fmt.Sprintf("gateway %[1]s is silent (`drover gateway forget %[1]s` if it is gone for good)", name)
	case inFlight == Unconfirmed:
		return fmt.Sprintf("gateway %s has yet to stop routing to it", name)
	}
	return fmt.Sprintf("gateway %s has %s in flight", name, plain.Count(inFlight, "request"))
}

func (s *State) workBlocker(i *Instance) string {
	settings, work := s.SpecOf(i).Drain, i.Work()
	switch {
	case settings.Quiet == nil && settings.Busy == nil && !s.SpecOf(i).Remote():
	case !i.Drain.Quieted():
		// It is not quieted until gateways and users have stopped, and those are listed already.
	case work.State == protocol.WorkIdle, work.State == protocol.WorkUnknown && !i.Worked():
	case work.Reason != "":
		return work.Reason
	default:
		return "its host has yet to say whether it is busy"
	}
	return ""
}

func (s *State) leaseBlocker(i *Instance) string {
	switch leases := i.Drain.Leases; {
	case !s.SpecOf(i).Drain.Leases:
	case leases != nil && leases.Held > 0:
		return "it holds " + plain.Count(leases.Held, "lease")
	case i.ExpiredLeases() != "":
		return i.ExpiredLeases()
	case s.LeasesUnknown(i) == "":
	// Until its host has answered, it may have passed startup with no word of that yet.
	case i.Worked(), i.Work().State == "", leases == nil && s.Meta.Redis.Used:
		return "its leases cannot be counted: " + s.LeasesUnknown(i)
	}
	return ""
}

// ExpiredLeases describes the leases that hold up i's drain although they have run out, or is "".
func (i *Instance) ExpiredLeases() string {
	if i.Drain == nil || i.Drain.Leases == nil || i.Drain.Leases.Expired == 0 || i.Drain.Forced || i.Gone() {
		return ""
	}
	return fmt.Sprintf("%s ran out unreleased, so the work may still be running (`drover force %s` if it is not)",
		plain.Count(i.Drain.Leases.Expired, "lease"), i.ID)
}

// LeasesUnknown says why a draining instance's leases cannot be counted, or "".
func (s *State) LeasesUnknown(i *Instance) string {
	switch {
	case !s.Meta.Redis.Used:
		return "the planner was started without --redis"
	case i.Drain.Leases == nil:
		return "Redis has yet to answer"
	}
	return i.Drain.Leases.Unknown
}
