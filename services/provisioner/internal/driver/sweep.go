package driver

import (
	"context"

	"github.com/drover-fleet/drover/pkg/events"
)

// A Sweeper is a driver that makes volumes or networks which outlive an app's instances.
type Sweeper interface {
	// Sweep lists what is really there of an app. If remove is true it first deletes
	// what it can prove to have made for an [Instance] that was Temporary.
	Sweep(ctx context.Context, app string, remove bool) (removed, left []events.Leftover, err error)
}
