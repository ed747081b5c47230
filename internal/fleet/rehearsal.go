package fleet

import (
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// A Rehearsal is how far a release of kind [events.Rehearse] has come. That release
// is kept with the real app's, and is never the one that the app is running.
type Rehearsal struct {
	events.Rehearsal
	Expect protocol.Expectation `json:"expect,omitzero"`
	// Todo holds the actions yet to finish, and Since says when the first began.
	Todo  []string  `json:"todo,omitempty"`
	Since time.Time `json:"since"`
	// Passed holds the actions that have passed, in the rehearsals that it resumes too.
	Passed []string `json:"passed,omitempty"`
	// Subset is true if not every action was selected.
	Subset    bool `json:"subset,omitempty"`
	Cancelled bool `json:"cancelled,omitempty"`
	// Copies names the temporary apps whose removal it answers for: its own once it
	// has begun to deploy, and any that the rehearsal which it resumes has left.
	Copies []string `json:"copies,omitempty"`
	// Baseline is the real app as it was found.
	Baseline Tally `json:"baseline,omitzero"`
	// Deadline is when it stops waiting for anything but its cleanup.
	Deadline       time.Time     `json:"deadline"`
	CleanupTimeout time.Duration `json:"cleanup_timeout"`
}

// Public returns what events say of the rehearsal, which may be nil.
func (r *Rehearsal) Public() *events.Rehearsal {
	if r == nil {
		return nil
	}
	return &r.Rehearsal
}

// A Tally counts an app's instances at one moment. Later ones have higher serials.
type Tally struct {
	Instances int   `json:"instances"`
	Serial    int64 `json:"serial"`
}

// A Copy is what makes an app the temporary one of a rehearsal. It holds all that
// is needed to remove the app, which may go on long after the rehearsal has ended.
type Copy struct {
	// Of is the real app. Run is the id of the rehearsal, and of the copy's one release.
	Of  string `json:"of"`
	Run string `json:"run"`
	// Drivers are those that it uses, and Hosts those where it has started anything.
	Drivers []string `json:"drivers"`
	Hosts   []string `json:"hosts,omitempty"`
	Stage   Stage    `json:"stage,omitempty"`

	// Survey is the number of the question that its hosts have yet to answer, or zero.
	Survey int64 `json:"survey,omitempty"`
	// Sweeps counts those that were answered, SweptAt is when the last one was, and
	// Left is what that found.
	Sweeps  int               `json:"sweeps,omitempty"`
	SweptAt time.Time         `json:"swept_at,omitzero"`
	Left    []events.Leftover `json:"left,omitempty"`
}

// Stage is how far the removal of a copy has come. It is empty while the copy is wanted.
type Stage string

// The stages of a removal, in order.
const (
	Stopping Stage = "stopping" // its instances are on their way out
	Sweeping Stage = "sweeping" // they have gone, and its hosts remove what they left
	Gone     Stage = "gone"     // its hosts have said that nothing is left
)

// Owner returns the app's name, or that of the app which it is a copy of.
func (a *App) Owner() string {
	if a.Copy != nil {
		return a.Copy.Of
	}
	return a.Name
}

// RehearsalOf returns the rehearsal that a copy belongs to, or nil once that has ended.
func (s *State) RehearsalOf(c *Copy) *Release {
	if s.Apps[c.Of] == nil {
		return nil
	}
	if release := s.Apps[c.Of].Releases[c.Run]; release != nil && !release.Status.Ended() {
		return release
	}
	return nil
}
