package provisioner

import (
	"cmp"

	"github.com/drover-fleet/drover/internal/protocol"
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
func (r *record) plan() (due chore, state protocol.WorkState, reason string) {
	a, drain := r.Assignment, r.Assignment.Spec.Drain
	stopping := a.Want == protocol.WantStop || r.Observed.State == events.InstanceStopping
	if !r.live() {
		switch {
		case r.over() || a.Want != protocol.WantRun:
			return noChore, protocol.WorkGone, ""
		case a.Quiet && (drain.Quiet != nil || drain.Busy != nil):
			return noChore, protocol.WorkUnknown, "it is about to be started"
		}
	}

	if !a.Quiet {
		switch {
		case r.Hush == notHushed:
			return noChore, protocol.WorkOpen, ""
		case stopping:
			return noChore, protocol.WorkQuiet, "it has been told to stop"
		case drain.Resume == nil:
			return noChore, protocol.WorkQuiet, "it was sent quiet, and has no resume hook"
		}
		return sendResume, protocol.WorkQuiet, "its resume hook has yet to succeed"
	}

	switch settled := drain.Quiet == nil || r.Hush == hushed; {
	case settled && drain.Busy == nil:
		return noChore, protocol.WorkIdle, ""
	case settled:
		return readBusy, protocol.WorkUnknown, "its busy probe has yet to answer"
	case stopping:
		// Many programs take a second signal as an order to drop their work.
		return noChore, protocol.WorkUnknown, "it was told to stop before its quiet hook succeeded"
	case a.Want == protocol.WantRun && !r.passedStartup():
		// A process may not have its handlers yet.
		return noChore, protocol.WorkUnknown, "its quiet hook waits for it to pass startup"
	}
	return sendQuiet, protocol.WorkUnknown, "its quiet hook has yet to succeed"
}

// work answers the assignment's round. It is never stored: what an earlier
// provisioner found out says nothing of the present.
func (in *instance) work() protocol.Work {
	round := in.Assignment.Round
	if round == 0 {
		return protocol.Work{}
	}
	if !in.adopted {
		return protocol.Work{Round: round, State: protocol.WorkUnknown, Reason: "its host has yet to find its process"}
	}
	if in.keeps() {
		return in.remoteWork()
	}
	due, state, reason := in.plan()
	if last := in.finding; last.answers(due, in.Assignment.Spec.Drain) {
		round, state, reason = last.round, cmp.Or(last.state, state), last.reason
	}
	return protocol.Work{Round: round, State: state, Reason: reason}
}
