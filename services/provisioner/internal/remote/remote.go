// Package remote looks after remote objects: what lives elsewhere and costs money, such as
// an endpoint or a server, and is not safe to create twice.
//
// A [Driver] makes single calls and says how far each is known to have got. When
// to call, to try again or to give up is the same for every driver, and is
// decided here.
package remote

import (
	"context"
	"io"

	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// MarkVariable is the variable that holds an object's mark.
const MarkVariable = "DROVER_MARK"

// A Driver makes, reads and deletes objects. It keeps no record of them. For one mark, its
// methods are called one after another, and each bounds its own time.
type Driver interface {
	// Prepare checks and fetches what the other methods will need, and changes
	// nothing elsewhere. Its request has no mark and no outputs of other resources.
	Prepare(ctx context.Context, r Request) error
	// Find returns the id of the object that bears the mark, or [ErrAbsent].
	Find(ctx context.Context, r Request) (id string, err error)
	// Create makes an object that bears the mark from its first moment. It never repeats a
	// call that may have arrived.
	Create(ctx context.Context, r Request) (id string, err error)
	// Update gives the object the request's config, and is safe to repeat. It is asked only
	// for what [manifest.Resource.UpdatesTo] allows.
	Update(ctx context.Context, r Request) error
	// Observe reads the object back. It returns [ErrAbsent] if there is none with this id,
	// and [ErrNotOurs] if there is one without the mark. Every Update and Delete comes
	// straight after an Observe that has succeeded.
	Observe(ctx context.Context, r Request) (Status, error)
	// Busy counts the work that a Delete would cut.
	Busy(ctx context.Context, r Request) (int, error)
	// Delete is safe to repeat. The object counts as gone once Observe says so.
	Delete(ctx context.Context, r Request) error
}

// A Cooler is a driver whose objects count as busy for as long as they are kept warm.
type Cooler interface {
	// Cool lets the object go cold once it is idle, or keeps it warm again, as
	// [Request.Cool] says. It cuts no work, and is safe to repeat.
	Cool(ctx context.Context, r Request) error
}

// A Request names one object, and says what it should be.
type Request struct {
	App, Resource string
	// Mark proves that an object is ours, and stays the same through updates. It is under 32
	// lower-case letters, digits and hyphens, so that it fits any label.
	Mark string
	// ID is what Create or Find returned. It is empty for those two.
	ID   string
	Spec manifest.Resource
	// Env holds the spec's variables, with other resources' outputs substituted,
	// and DROVER_APP, DROVER_RESOURCE and [MarkVariable].
	Env map[string]string
	// Secrets are variables too. Their values are masked in all that a driver
	// returns or logs.
	Secrets map[string]string
	// Cool is true while the object is not to be kept warm: see [Cooler].
	Cool bool
	// Log takes the lines that `drover logs` shows.
	Log io.Writer
}

// A Status is how an object stands.
type Status struct {
	// Health is starting, healthy or unhealthy, and Reason says why.
	Health events.Health
	Reason string
	// Outputs are shown to users and passed to dependents. "id" is added to them.
	Outputs map[string]string
	// Drift says how the object differs from the request. It is reported, and never put
	// right unasked.
	Drift []string
}
