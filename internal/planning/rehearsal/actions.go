package rehearsal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/draft"
	"github.com/drover-fleet/drover/internal/planning/rollout"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A rehearsal is one look at a rehearsal that is running.
type rehearsal struct {
	*draft.Draft
	*fleet.Rehearsal
	// release is its record, which is kept with app, the real one.
	release *fleet.Release
	app     *fleet.App
	// deployment is the release that deploys and verifies temporary.
	deployment *fleet.Release
	temporary  *fleet.App
}

// rehearsalOf returns the rehearsal of a copy, or nil once that has ended.
func rehearsalOf(d *draft.Draft, app *fleet.App) *rehearsal {
	release := d.RehearsalOf(app.Copy)
	if release == nil {
		return nil
	}
	return &rehearsal{d, release.Rehearsal, release, d.Apps[release.App], app.Releases[release.ID], app}
}

// Advance takes a copy's rehearsal, and its removal, one step further, and reports
// whether either moved. The copy's release stands still until they have stopped, so
// that it begins nothing which the rehearsal is about to skip.
func Advance(d *draft.Draft, app *fleet.App) (moved bool) {
	if app.Copy == nil {
		return false
	}
	edits := d.Edits()
	noteHosts(d.State, app)
	if r := rehearsalOf(d, app); r != nil {
		r.proceed()
	}
	sweep(d, app)
	return d.Edits() != edits
}

func (r *rehearsal) proceed() {
	if len(r.Todo) == 0 {
		r.conclude()
		return
	}
	action := r.Todo[0]
	switch excuse, setback := r.skipReason(action), r.newFailure(); {
	case excuse != "":
		r.skipAction(excuse)
	case setback != "" && !cleansUp(action):
		r.finishAction(r.title(), setback)
	case setback != "":
		r.release.Reason = setback
		r.Put(r.release)
	case action == actPreflight:
		r.preflight()
	case action == actBaseline:
		r.takeBaseline()
	case action == actDeploy:
		r.deploy()
	case action == actDestroy:
		r.destroy()
	case action == actFinal:
		r.takeFinal()
	default:
		r.await(r.deployment.WaitingFor...) // Its outcome comes through [RelayEvent].
	}
}

func cleansUp(action string) bool { return action == actDestroy || action == actFinal }

// skipReason says why an action is skipped, or "".
func (r *rehearsal) skipReason(action string) string {
	outstanding := func(later string) bool { return strings.HasPrefix(later, actVerify) && r.skipReason(later) == "" }
	switch {
	case cleansUp(action) && len(r.Copies) > 0:
	case r.Cancelled:
		return "the rehearsal was cancelled"
	case r.release.Reason != "":
		return "an earlier action failed"
	case action == actPreflight:
	case !r.needs(action):
		return "it was not selected"
	case action == actBaseline, action == actFinal: // These are each rehearsal's own proof.
	case action == actDeploy && slices.ContainsFunc(r.Todo, outstanding):
	case slices.Contains(r.Passed, action):
		return "it passed in " + r.Resumes
	case action == actDestroy:
		return "nothing is deployed"
	}
	return ""
}

// needs reports whether an action is selected, or is needed by one that is.
func (r *rehearsal) needs(action string) bool {
	selected := func(word string) bool {
		return slices.ContainsFunc(r.Identity.Actions, func(action string) bool { return selects(word, action) })
	}
	return selected(action) || action == actDeploy && selected("verify") || action == actBaseline && (r.needs(actDeploy) || selected(actFinal))
}

// newFailure says what has just gone wrong while the copy is still wanted, or "".
func (r *rehearsal) newFailure() string {
	switch {
	case r.release.Reason != "", r.temporary.Copy.Stage != "":
	case r.deployment.Reason != "" && r.deployment.Status != events.Partial:
		return r.deployment.Reason
	case r.Past(r.temporary, r.Deadline):
		return fmt.Sprintf("its timeout of %s ran out while it waited for %s", r.Deadline.Sub(r.release.StartedAt), plain.List(r.release.WaitingFor))
	}
	return ""
}

// deploy launches the copy's release, and passes once that has come to its verify actions.
func (r *rehearsal) deploy() {
	switch {
	case !slices.Contains(r.Copies, r.temporary.Name):
		r.Copies = append(r.Copies, r.temporary.Name)
		r.Put(r.release)
		revision := *r.temporary.Revisions[r.deployment.Goal]
		revision.Verify = slices.DeleteFunc(slices.Clone(revision.Verify), func(v manifest.Verify) bool { return r.skipReason(actVerify+v.Name) != "" })
		rollout.Open(r.Draft, r.temporary, r.deployment, revision.Sealed())
	case r.deployment.Status.Ended() || r.deployment.Verify != fleet.VerifyProgress{}:
		r.finishAction(r.title(), "")
	default:
		r.await(r.deployment.WaitingFor...)
	}
}

// title describes the action in hand.
func (r *rehearsal) title() string {
	switch action := r.Todo[0]; action {
	case actDeploy:
		return "deploy as " + r.temporary.Name
	case actFinal:
		return "final inventory"
	default:
		return strings.Replace(action, "/", " ", 1)
	}
}

func (r *rehearsal) await(waits ...string) {
	if !slices.Equal(waits, r.release.WaitingFor) {
		r.Announce(r.release, waits...)
	}
}

// finishAction ends the action in hand, which failed if there is a cause.
func (r *rehearsal) finishAction(description, cause string, left ...events.Leftover) {
	action := events.Action{Description: description, Status: events.ActionPassed, Details: events.Details{Left: left}}
	if cause != "" {
		action.Status, action.Error = events.ActionFailed, plain.Clip(cause, draft.MaxReason)
	}
	r.recordAction(action)
}

func (r *rehearsal) skipAction(why string) {
	r.recordAction(events.Action{Description: r.title() + ": " + why, Status: events.ActionSkipped})
}

func (r *rehearsal) recordAction(action events.Action) {
	step, _, _ := strings.Cut(r.Todo[0], "/")
	action.Name, action.Details.Step, action.StartedAt = r.Todo[0], events.Step(step), r.Since
	r.EmitAction(r.release, action)
	r.checkpoint(action)
}

// checkpoint stores the outcome of one of the rehearsal's actions.
func (r *rehearsal) checkpoint(action events.Action) {
	r.Todo, r.Since = slices.DeleteFunc(r.Todo, func(name string) bool { return name == action.Name }), r.Now
	switch action.Status {
	case events.ActionPassed:
		r.Passed = Include(r.Passed, action.Name)
	case events.ActionFailed:
		r.Passed = slices.DeleteFunc(r.Passed, func(name string) bool { return name == action.Name })
		r.release.Reason = plain.Clip(strings.TrimPrefix(r.release.Reason+"; "+action.Name+" failed: "+action.Error, "; "), draft.MaxReason)
	}
	r.Put(r.release)
}

// conclude gives the verdict. A cleanup that failed outweighs a cancellation.
func (r *rehearsal) conclude() {
	beginRemoval(r.Draft, r.temporary)
	r.release.LeftOut = r.deployment.LeftOut
	if len(r.deployment.LeftOut) > 0 {
		r.Passed = slices.DeleteFunc(r.Passed, func(name string) bool { return name == actDeploy })
	}
	switch {
	case r.Cancelled && !r.hasLeftovers():
		rollout.End(r.Draft, r.app, r.release, events.Interrupted)
	case r.Subset && r.release.Reason == "" && len(r.release.LeftOut) == 0:
		r.release.Reason = "the selection was " + plain.List(r.Identity.Actions)
		rollout.End(r.Draft, r.app, r.release, events.Partial)
	default:
		rollout.Finish(r.Draft, r.app, r.release)
	}
	revisitCopies(r.Draft)
}

// revisitCopies wakes the rehearsals that may be waiting for another.
func revisitCopies(d *draft.Draft) {
	for _, app := range d.Apps {
		if app.Copy != nil {
			d.Revisit(app)
		}
	}
}
