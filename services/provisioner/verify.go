package provisioner

import (
	"context"
	"fmt"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// verify begins the verification that is asked for, once the intent is on disk.
// An action may not be safe to repeat, so it is never begun twice.
func (in *instance) verify(ctx context.Context) {
	asked := in.Assignment.Verify
	if asked == nil || asked.ID == in.Verifying {
		return
	}
	in.verification.abort(in.abortedBecause("another verification took its place"))
	if in.Observed.State != events.InstanceRunning {
		in.declineVerification()
		return
	}
	in.Verifying = asked.ID
	if in.sync(); in.saveErr != nil {
		in.Observed.Verified = protocol.Verified{ID: asked.ID, Error: "it was not tried: " + in.saveErr.Error()}
		return
	}
	run := in.runClient()
	in.verification.begin(ctx, func(ctx context.Context) protocol.Verified {
		if err := run.verify(ctx, asked.Action); err != nil {
			return protocol.Verified{ID: asked.ID, Error: err.Error()}
		}
		return protocol.Verified{ID: asked.ID}
	})
}

// declineVerification fails a verification that is asked of an instance that is not
// running.
func (r *record) declineVerification() {
	if asked := r.Assignment.Verify; asked != nil && asked.ID != r.Verifying {
		r.Verifying = asked.ID
		r.Observed.Verified = protocol.Verified{ID: asked.ID, Error: fmt.Sprintf("it was not tried, since the instance's state is %s", r.Observed.State)}
	}
}

const provisionerStopped = "the host's provisioner stopped in the middle of it, and it is not tried twice"

// failInterruptedVerification fails a verification that an earlier provisioner began and
// did not finish.
func (r *record) failInterruptedVerification() {
	if r.Verifying != r.Observed.Verified.ID {
		r.Observed.Verified = protocol.Verified{ID: r.Verifying, Error: provisionerStopped}
	}
}

func (in *instance) takeVerified(outcome protocol.Verified) {
	in.verification.finish()
	in.Observed.Verified = outcome
}

// abortedBecause takes the outcome of a verification that was called off, and blames a
// failure on that.
func (in *instance) abortedBecause(cause string) func(protocol.Verified) {
	return func(outcome protocol.Verified) {
		if outcome.Error != "" {
			outcome.Error = cause
		}
		in.takeVerified(outcome)
	}
}
