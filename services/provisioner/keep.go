package provisioner

import (
	"context"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/services/provisioner/internal/remote"
)

// A duty is what a step is begun with, and whose change calls for another at once.
type duty struct {
	goal       remote.Goal
	count      bool
	round      int64
	resolution protocol.Resolution
	artifact   string
}

// A stepped is the outcome of a keeper's step.
type stepped struct {
	duty duty
	view remote.View
	// err says why the step could not begin.
	err error
}

// keeps reports whether the instance has a remote thing to answer for.
func (r *record) keeps() bool {
	return r.Assignment.Claim.Mark != "" && r.Observed.State != events.InstanceStopped
}

func (r *record) duty() duty {
	a := r.Assignment
	d := duty{goal: remote.Watch, round: a.Round, resolution: a.Claim.Resolution, artifact: a.Spec.Artifact.SHA256}
	switch {
	case a.Want == protocol.WantStop:
		d.goal = remote.Delete
	case a.Want == protocol.WantRun && !r.GaveUp:
		d.goal = remote.Run
	}
	d.count = a.Quiet && d.goal != remote.Delete
	return d
}

// adoptRemote is [instance.adopt] for a remote instance.
func (in *instance) adoptRemote() {
	if in.keeps() && in.mayHaveMade() {
		if err := in.host.things.Doubt(in.Assignment.Claim.Mark); err != nil {
			in.log.Error("could not save the instance's record; still trying", "error", err)
			return
		}
	}
	if in.adopted = true; in.Observed.State == events.InstancePending && !in.keeps() {
		in.move(events.InstanceFetching, "it was assigned")
	}
}

// mayHaveMade reports whether the registry ought to know the instance's mark. One
// that is new here and has been told to run already had a record once.
func (r *record) mayHaveMade() bool {
	state := r.Observed.State
	return state == events.InstancePending || state == events.InstanceBlocked || len(r.Observed.Remote.Outputs) > 0
}

// keep looks after the instance's thing until that is deleted or passed on, or ctx
// ends. A step is never called off for new orders, since a create that is cut
// short has no known outcome.
func (in *instance) keep(ctx context.Context) {
	keeper := in.host.things.Keeper(in.host.remotes[in.Assignment.Spec.Driver], in.id, in.Observed.Remote)
	defer keeper.Close()
	var (
		steps errand[stepped]
		last  duty
		again time.Time
	)
	defer steps.abort(func(stepped) { steps.finish() })
	defer in.recall(provisionerStopped)
	errands := context.WithoutCancel(ctx)
	if in.Observed.Run == 0 {
		in.Observed.Run, in.StartedAt = 1, time.Now()
		in.move(events.InstanceRunning, "it looks after the mark "+in.Assignment.Claim.Mark)
	}
	for ctx.Err() == nil && in.keeps() {
		switch due := in.duty(); {
		case !steps.idle():
		case in.Assignment.Claim.Passed:
			in.move(events.InstanceStopped, "it has handed over to the next instance")
			return
		case due != last || !time.Now().Before(again):
			if due.goal == remote.Delete && in.Observed.State == events.InstanceRunning {
				in.beginStop("it was told to stop")
			}
			in.repin()
			last, again = due, time.Time{}
			r := in.record
			steps.begin(ctx, func(ctx context.Context) stepped { return in.host.step(ctx, keeper, r, due) })
		}
		in.verify(errands)
		in.sync()
		select {
		case <-ctx.Done():
		case <-in.inbox.changed:
			in.takeOrders(ctx)
		case <-in.alarm(again):
		case outcome := <-in.verification.done:
			in.takeVerified(outcome)
		case s := <-steps.done:
			if steps.finish(); ctx.Err() == nil {
				again = time.Now().Add(in.takeStep(ctx, s))
			}
		}
	}
}

// step has a keeper take one step, with the secrets as they are now.
func (h *host) step(ctx context.Context, keeper *remote.Keeper, r record, d duty) stepped {
	request, closeLog, err := h.request(r)
	if err != nil {
		return stepped{duty: d, err: err}
	}
	defer closeLog()
	if claim := r.Assignment.Claim; claim.Seen {
		if err := h.things.Doubt(claim.Mark); err != nil {
			return stepped{duty: d, err: err}
		}
	}
	return stepped{duty: d, view: keeper.Step(ctx, remote.Orders{
		Goal: d.goal, Request: request, Count: d.count, Resolution: d.resolution,
		Worked: r.passedStartup() || r.Assignment.Claim.Inherited, Forced: r.Assignment.Forced,
	})}
}

// takeStep records what a step has found, and returns the wait before the next.
func (in *instance) takeStep(ctx context.Context, s stepped) time.Duration {
	view := s.view
	if s.err != nil {
		view = remote.View{Remote: in.Observed.Remote, Blocked: in.Observed.State == events.InstanceBlocked, Pause: retryInterval}
		view.Health, view.Reason, view.Work = events.Unhealthy, s.err.Error(), protocol.Work{State: protocol.WorkUnknown, Reason: s.err.Error()}
		if s.duty.goal == remote.Delete {
			view.Undeleted = view.Reason
		}
	}
	if view.Undeleted != "" && view.Undeleted != in.Observed.Remote.Undeleted {
		in.Observed.Error = "could not delete it: " + view.Undeleted
		in.log.Warn("could not delete a remote thing; still trying", "error", view.Undeleted)
	}
	in.Observed.Remote, in.counted = view.Remote, view.Work
	in.counted.Round = s.duty.round
	if view.Failure != "" && !in.GaveUp && !in.passedStartup() {
		in.GaveUp, in.Observed.Logs = true, in.lastLines(ctx)
		in.fail(view.Failure)
	}

	switch blocked := in.Observed.State == events.InstanceBlocked; {
	case view.Deleted:
		in.move(events.InstanceStopped, "nothing of it is left")
	case view.Blocked && blocked:
	case view.Blocked:
		in.Observed.Logs = in.lastLines(ctx)
		in.move(events.InstanceBlocked, view.Reason+"; settle it with: drover resolve "+in.id)
	case blocked && s.duty.goal == remote.Delete:
		in.beginStop(view.Reason)
	case blocked:
		in.StartedAt = time.Now()
		in.move(events.InstanceRunning, view.Reason)
	}
	return view.Pause
}

// remoteWork is [instance.work] for an instance that keeps a thing.
func (in *instance) remoteWork() protocol.Work {
	switch round := in.Assignment.Round; {
	case !in.Assignment.Quiet:
		return protocol.Work{Round: round, State: protocol.WorkOpen}
	case in.counted.State == "":
		return protocol.Work{Round: round, State: protocol.WorkUnknown, Reason: "its work has yet to be counted"}
	}
	return in.counted
}

// repin keeps the artifact that the spec has now. A script resource's changes
// without a new instance when only its observe or destroy does.
func (in *instance) repin() {
	unpin := in.unpin
	in.unpin = sync.OnceValue(in.host.artifacts.Pin(in.Assignment.Spec.Artifact))
	if err := unpin(); err != nil {
		in.log.Warn("could not delete an unused artifact", "error", err)
	}
}

// forgetThing deletes the record behind a stopped instance's mark, if that is done with.
func (in *instance) forgetThing() error {
	if claim := in.Assignment.Claim; claim.Mark != "" && !claim.Passed && in.saveErr == nil {
		return in.host.things.Forget(claim.Mark)
	}
	return nil
}
