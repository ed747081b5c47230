package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/drover-fleet/drover/pkg/events"
)

// settle draws the conclusions from how the checks stand.
func (in *Instance) settle(now time.Time) {
	if !running(in.target) {
		return
	}
	if in.target.Spec.Remote() {
		in.relay(now)
		return
	}
	switch {
	case in.gateOpen(now):
		in.adopt(now)
	case in.verdict.Started:
		in.refuse()
	default:
		in.blame(now)
	}
	if in.verdict.Started {
		in.conclude()
	}
}

func (in *Instance) gateOpen(now time.Time) bool {
	if len(in.wanted) == 0 && !in.verdict.Started {
		return !now.Before(in.startupEnd())
	}
	return find(in.wanted, func(c *Check) bool { return !c.passed }) == nil
}

// startupEnd is when the passing of time alone can end startup, well or badly.
func (in *Instance) startupEnd() time.Time {
	if len(in.wanted) == 0 && !in.target.Spec.Remote() {
		return in.target.StartedAt.Add(in.target.Spec.MinUptime.Std())
	}
	return in.target.StartedAt.Add(in.target.Spec.StartupTimeout.Std())
}

// adopt puts the wanted checks in force.
func (in *Instance) adopt(now time.Time) {
	for i, c := range in.wanted {
		if !c.enforced {
			c.enforce(now, spread(in.target.Instance, i))
		}
	}
	in.inForce = in.wanted
	in.verdict.Started, in.verdict.Checks, in.verdict.Refused = true, in.digest, ""
}

// refuse reports, once, that a started run does not pass its new checks.
func (in *Instance) refuse() {
	if in.verdict.Checks == in.digest && in.verdict.Refused != "" {
		return
	}
	if c := find(in.wanted, (*Check).spent); c != nil {
		in.verdict.Checks, in.verdict.Refused = in.digest, c.answer
	}
}

// blame ends a startup that is past its deadline. It takes a failed probe: the
// deadline may have gone by while nobody was asking.
func (in *Instance) blame(now time.Time) {
	if in.overdue || now.Before(in.startupEnd()) {
		return
	}
	if c := find(in.wanted, func(c *Check) bool { return c.answer != "" }); c != nil {
		in.overdue = true
		in.move(events.Unhealthy, fmt.Sprintf("not healthy within %s: %s", in.target.Spec.StartupTimeout, c.answer), c.Port)
	}
}

// conclude derives a started run's health from the checks in force.
func (in *Instance) conclude() {
	switch c := find(in.inForce, func(c *Check) bool { return c.Fault != "" }); {
	case c != nil:
		in.move(events.Unhealthy, c.Fault, c.Port)
	case len(in.inForce) == 0:
		in.move(events.Unchecked, "it has no checks, and has stayed up", "")
	default:
		in.move(events.Healthy, "its checks pass", "")
	}
}

func find(checks []*Check, match func(*Check) bool) *Check {
	if i := slices.IndexFunc(checks, match); i >= 0 {
		return checks[i]
	}
	return nil
}
