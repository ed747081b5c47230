package provisioner

import (
	"cmp"

	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/events"
)

// A hush is how far a run has taken its quiet hook in.
type hush string

const (
	notHushed hush = ""
	// maybeHushed stands from before either hook is sent until it has succeeded,
	// since one that fails or is cut short may have been acted on all the same.
	maybeHushed hush = "maybe"
	hushed      hush = "yes"
)

// A chore is one of the things that a drain asks of a live run.
type chore int

const (
	noChore chore = iota
	sendQuiet
	sendResume
	readBusy
)

// plan returns the chore that is due, if any, and the state of the instance's
// work for as long as that chore has found nothing out.
func (r *record) plan() (due chore, state wire.WorkState, reason string) {
	a, drain := r.Assignment, r.Assignment.Spec.Drain
	stopping := a.Want == wire.WantStop || r.Observed.State == events.InstanceStopping
	if !r.live() {
		switch {
		case r.over() || a.Want != wire.WantRun:
			return noChore, wire.WorkGone, ""
		case a.Quiet && (drain.Quiet != nil || drain.Busy != nil):
			return noChore, wire.WorkUnknown, "it is about to be started"
		}
	}

	if !a.Quiet {
		switch {
		case r.Hush == notHushed:
			return noChore, wire.WorkOpen, ""
		case stopping:
			return noChore, wire.WorkQuiet, "it has been told to stop"
		case drain.Resume == nil:
			return noChore, wire.WorkQuiet, "it was sent quiet, and has no resume hook"
		}
		return sendResume, wire.WorkQuiet, "its resume hook has yet to succeed"
	}

	switch settled := drain.Quiet == nil || r.Hush == hushed; {
	case settled && drain.Busy == nil:
		return noChore, wire.WorkIdle, ""
	case settled:
		return readBusy, wire.WorkUnknown, "its busy probe has yet to answer"
	case stopping:
		// Many programs take a second signal as an order to drop their work.
		return noChore, wire.WorkUnknown, "it was told to stop before its quiet hook succeeded"
	case a.Want == wire.WantRun && !r.passedStartup():
		// A process may not have its handlers yet.
		return noChore, wire.WorkUnknown, "its quiet hook waits for it to pass startup"
	}
	return sendQuiet, wire.WorkUnknown, "its quiet hook has yet to succeed"
}

// work answers the assignment's round. It is never stored: what an earlier
// provisioner found out says nothing of the present.
func (in *instance) work() wire.Work {
	round := in.Assignment.Round
	if round == 0 {
		return wire.Work{}
	}
	if !in.adopted {
		return wire.Work{Round: round, State: wire.WorkUnknown, Reason: "its host has yet to find its process"}
	}
	if in.keeps() {
		return in.remoteWork()
	}
	due, state, reason := in.plan()
	if last := in.finding; last.answers(due, in.Assignment.Spec.Drain) {
		round, state, reason = last.round, cmp.Or(last.state, state), last.reason
	}
	return wire.Work{Round: round, State: state, Reason: reason}
}
