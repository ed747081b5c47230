package provisioner

import (
	"cmp"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A quietState says whether a run has been made quiet by its hook.
type quietState string

const (
	notQuiet quietState = ""
	// maybeQuiet is saved before either hook is sent, and stays until that has succeeded,
	// since one that fails or is cut short may have been acted on all the same.
	maybeQuiet quietState = "maybe"
	isQuiet    quietState = "yes"
)

// A drainStep is a hook or a probe that a drain sends to a live run.
type drainStep int

const (
	noDrainStep drainStep = iota
	sendQuiet
	sendResume
	readBusy
)

// dueDrainStep returns the step that is due, if any, and what to report of the instance's
// work until that step has a result.
func (r *record) dueDrainStep(drain manifest.Drain) (due drainStep, state protocol.WorkState, reason string) {
	a := r.Assignment
	stopping := a.Want == protocol.WantStop || r.Observed.State == events.InstanceStopping
	if !r.live() {
		switch {
		case r.over() || a.Want != protocol.WantRun:
			return noDrainStep, protocol.WorkGone, ""
		case a.Quiet && (drain.Quiet != nil || drain.Busy != nil):
			return noDrainStep, protocol.WorkUnknown, "it is about to be started"
		}
	}

	if !a.Quiet {
		switch {
		case r.Quieted == notQuiet:
			return noDrainStep, protocol.WorkOpen, ""
		case stopping:
			return noDrainStep, protocol.WorkQuiet, "it has been told to stop"
		case drain.Resume == nil:
			return noDrainStep, protocol.WorkQuiet, "it was sent quiet, and has no resume hook"
		}
		return sendResume, protocol.WorkQuiet, "its resume hook has yet to succeed"
	}

	switch settled := drain.Quiet == nil || r.Quieted == isQuiet; {
	case settled && drain.Busy == nil:
		return noDrainStep, protocol.WorkIdle, ""
	case settled:
		return readBusy, protocol.WorkUnknown, "its busy probe has yet to answer"
	case stopping:
		// Many programs take a second signal as an order to drop their work.
		return noDrainStep, protocol.WorkUnknown, "it was told to stop before its quiet hook succeeded"
	case a.Want == protocol.WantRun && !r.passedStartup():
		// A process may not have its handlers yet.
		return noDrainStep, protocol.WorkUnknown, "its quiet hook waits for it to pass startup"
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
	if in.hasRemoteObject() {
		return in.remoteWork()
	}
	drain := in.drainSettings()
	due, state, reason := in.dueDrainStep(drain)
	if last := in.drainResult; last.appliesTo(due, drain) {
		round, state, reason = last.round, cmp.Or(last.state, state), last.reason
	}
	return protocol.Work{Round: round, State: state, Reason: reason}
}
