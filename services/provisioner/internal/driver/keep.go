package driver

import "github.com/drover-fleet/drover/pkg/events"

// KeptBytes is how much a [Keeper] keeps of what one instance wrote.
const KeptBytes = 1 << 30

// A Keeper is a driver whose instances each write to a folder of their own.
type Keeper interface {
	// Written says what Keep would do now. It may be called at any time.
	Written(id string) (events.Written, error)
	// Keep puts what a stopped instance wrote out of reach of [Driver.Clean], as far as
	// KeptBytes allows. It is safe to repeat.
	Keep(id string) (events.Written, error)
	// HandOver gives the whole folder of a stopped instance, if it still has one, to an
	// instance of the same config that has yet to run. It is safe to repeat.
	HandOver(from, to string) error
}
