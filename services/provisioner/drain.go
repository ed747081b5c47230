package provisioner

import (
	"context"
	"reflect"
	"strconv"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A finding is the outcome of one attempt at a chore.
type finding struct {
	// These stood when the attempt began.
	chore chore
	round int64
	drain manifest.Drain

	// state is what a busy probe found, if it could be read.
	state protocol.WorkState
	// reason is empty after a hook that succeeded, or a probe that found no work.
	reason string
	// again is when the next attempt is due.
	again time.Time
}

// answers reports whether f still says anything of what is due.
func (f finding) answers(due chore, drain manifest.Drain) bool {
	return due != noChore && f.chore == due && reflect.DeepEqual(f.drain, drain)
}

// drain begins the chore that is due, and returns when to look again, or zero to
// wait for news. Chores never overlap, so that hooks arrive in order and a probe
// always follows the quiet that it relies on.
func (in *instance) drain(ctx context.Context) time.Time {
	due, _, _ := in.plan()
	f := finding{chore: due, round: in.Assignment.Round, drain: in.Assignment.Spec.Drain}
	if !in.finding.answers(due, f.drain) {
		in.finding = finding{}
	}
	if in.probing && due != readBusy {
		in.chores.abort(in.dropFinding)
	}
	switch last := in.finding; {
	case due == noChore || !in.chores.idle():
		return time.Time{}
	case last.round == f.round && time.Now().Before(last.again):
		return last.again
	}

	if due != readBusy {
		in.Hush = maybeHushed
		in.sync()
	}
	run, saveErr := in.reach(), in.saveErr
	in.probing = due == readBusy
	in.chores.begin(ctx, func(ctx context.Context) finding { return f.attempt(ctx, run, saveErr) })
	return time.Time{}
}

// attempt does f's chore. A hook that is not on record is not sent, since after a
// crash nothing would undo it.
func (f finding) attempt(ctx context.Context, run reach, saveErr error) finding {
	if f.chore == readBusy {
		f.state, f.reason = readWork(ctx, run, *f.drain.Busy)
		f.again = time.Now().Add(f.drain.Busy.Interval.Std())
		return f
	}
	name, hook, err := "quiet", f.drain.Quiet, saveErr
	if f.chore == sendResume {
		name, hook = "resume", f.drain.Resume
	}
	if err == nil {
		err = run.hook(ctx, *hook)
	}
	if err != nil {
		f.reason, f.again = "its "+name+" hook failed: "+err.Error(), time.Now().Add(retryInterval)
	}
	return f
}

func readWork(ctx context.Context, run reach, busy manifest.Busy) (state protocol.WorkState, reason string) {
	const unreadable = "its busy probe cannot be read: "
	if busy.Exec != nil {
		switch ran, err := run.exec(ctx, busy.Exec.Command, busy.Timeout); {
		case err == nil:
			return protocol.WorkIdle, ""
		case ran:
			return protocol.WorkBusy, "its busy probe finds work: " + err.Error()
		default:
			return protocol.WorkUnknown, unreadable + err.Error()
		}
	}
	switch count, err := run.count(ctx, busy); {
	case err != nil:
		return protocol.WorkUnknown, unreadable + err.Error()
	case count > 0:
		return protocol.WorkBusy, "its busy probe counts " + strconv.FormatFloat(count, 'f', -1, 64)
	default:
		return protocol.WorkIdle, ""
	}
}

// takeFinding ends a chore.
func (in *instance) takeFinding(f finding) {
	in.dropFinding(f)
	switch {
	case f.chore == readBusy || f.reason != "":
		in.finding = f
	case f.chore == sendQuiet:
		in.Hush = hushed
	default:
		in.Hush = notHushed
	}
}

func (in *instance) dropFinding(finding) {
	in.chores.finish()
	in.probing, in.finding = false, finding{}
}
