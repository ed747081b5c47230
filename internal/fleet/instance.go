package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// An Instance is one copy of a resource at one config hash on one host.
//
// It is made staged, so that its host can fetch what it needs. It is begun when
// its turn comes, ready once it has passed startup, and retired when it is no
// longer wanted. It then drains and is stopped. Its record goes when its host reports it stopped.
type Instance struct {
	ID       string `json:"id"`
	App      string `json:"app"`
	Resource string `json:"resource"`
	Host     string `json:"host"`
	Serial   int64  `json:"serial"`
	// Spec is the id of its spec, which may change for another of the same hash.
	Spec string `json:"spec"`
	// Release is the release that answers for it, if any.
	Release string `json:"release,omitempty"`
	// Replaces is the instance whose place it takes, which may be gone.
	Replaces string        `json:"replaces,omitempty"`
	Want     protocol.Want `json:"want"`
	// Restores is true if it gives a place back a config that has served, so
	// that it is not held up by what a newer config depends on.
	Restores bool `json:"restores,omitempty"`
	// Rescue is true if it replaces an instance whose host is leaving or has stayed silent.
	Rescue bool `json:"rescue,omitempty"`
	// GPUs, Peers, Inputs and the mark of Claim are fixed when it is told to run.
	GPUs   []int             `json:"gpus,omitempty"`
	Peers  map[string]string `json:"peers,omitempty"`
	Inputs map[string]string `json:"inputs,omitempty"`
	Claim  protocol.Claim    `json:"claim,omitzero"`

	StagedAt time.Time `json:"staged_at"`
	// BegunAt is when it took a place in a batch, or began a trial.
	BegunAt time.Time `json:"begun_at,omitzero"`
	// StartedAt is when it was told to run.
	StartedAt time.Time `json:"started_at,omitzero"`
	Ready     bool      `json:"ready,omitempty"`
	// Served stays true when a rollback makes a ready instance pending again.
	Served bool `json:"served,omitempty"`
	// OfferedAt is when gateways were first told that they can route to it, and
	// Offer is the serial of that moment.
	OfferedAt time.Time `json:"offered_at,omitzero"`
	Offer     int64     `json:"offer,omitempty"`
	// Canary is true while its config waits to be promoted.
	Canary bool `json:"canary,omitempty"`
	// Verify is the action that it has been handed.
	Verify *protocol.Verification `json:"verify,omitempty"`
	// Trial is the release that waits to hear how it does under new checks.
	Trial string `json:"trial,omitempty"`
	// Forgiven is the number of its failures that are not held against it.
	Forgiven int `json:"forgiven,omitempty"`
	// Surplus marks an instance that the running release retires at its end.
	Surplus   bool      `json:"surplus,omitempty"`
	RetiredAt time.Time `json:"retired_at,omitzero"`
	RetiredBy string    `json:"retired_by,omitempty"`
	// Yielding is true while it is retired only to make way for an instance that
	// has yet to start. If that one is given up, it returns to service.
	Yielding bool `json:"yielding,omitempty"`
	// Drain is set while it takes no new work.
	Drain *Drain `json:"drain,omitempty"`
	// Hushed is true once its quiet hook may have been sent, whatever hooks it has now.
	Hushed bool `json:"hushed,omitempty"`
	// OldBar is what is known of a bar from before a restore, which its host may never have heard of.
	OldBar OldBar `json:"old_bar,omitempty"`
	// ReopenedAt is when it was wanted back from a drain, until it takes work again.
	ReopenedAt time.Time `json:"reopened_at,omitzero"`
	// Round is that of its [protocol.Assignment].
	Round int64 `json:"round,omitempty"`

	// Observed is its host's last word.
	Observed protocol.Observation `json:"observed"`

	// These are as of its last Put. They spare every round a lookup for each question
	// that it asks of each instance.
	host *Host
	spec *Spec
}

// OldBar says whether a planner that was lost had barred an instance.
type OldBar string

// These are all but the usual answer, which is no.
const (
	BarSuspected OldBar = "suspected" // Redis has yet to say
	BarFound     OldBar = "found"     // it can never take a lease again
)

// String names i in a message.
func (i *Instance) String() string { return i.ID + " on " + i.Host }

// Staged reports whether i has never been told to run.
func (i *Instance) Staged() bool { return i.Want == protocol.WantPrepare }

// Begun reports whether i's turn has come.
func (i *Instance) Begun() bool { return !i.BegunAt.IsZero() }

// Retired reports whether i is on its way out.
func (i *Instance) Retired() bool { return !i.RetiredAt.IsZero() }

// Pending reports whether i is wanted and has yet to pass startup.
func (i *Instance) Pending() bool { return !i.Ready && !i.Retired() }

// Worked reports whether i has passed startup, even if it was closed before
// the planner could put it into service, or has taken over something that may have.
func (i *Instance) Worked() bool { return i.Served || i.Observed.Verdict.Started || i.Claim.Inherited }

// Ended reports whether i has run, has no process, and will get none.
func (i *Instance) Ended() bool {
	return i.Observed.State == events.InstanceExited || i.Observed.State == events.InstanceFailed
}

// SpecOf returns an instance's spec.
func (s *State) SpecOf(i *Instance) *Spec {
	if i.spec != nil && i.spec.ID == i.Spec {
		return i.spec
	}
	return s.Apps[i.App].Specs[i.Spec]
}

// HostOf returns an instance's host.
func (s *State) HostOf(i *Instance) *Host {
	if i.host != nil {
		return i.host
	}
	return s.Hosts[i.Host]
}

// Blocked reports whether i is a job that may have run, or a remote thing that may
// have been made, with nobody to say.
func (s *State) Blocked(i *Instance) bool {
	if s.SpecOf(i).Remote() {
		return i.Observed.State == events.InstanceBlocked
	}
	if s.SpecOf(i).Kind != manifest.Job || i.Staged() || i.Ended() {
		return false
	}
	return i.Observed.State == events.InstanceBlocked || s.Silent(i.Host)
}

// Assignment returns what an instance's host is asked to do with it.
func (s *State) Assignment(i *Instance) protocol.Assignment {
	spec := s.SpecOf(i)
	assignment := protocol.Assignment{
		Instance: i.ID, App: i.App, Resource: i.Resource, Release: i.Release, Spec: spec.Resource, Want: i.Want,
		Known: spec.Kind == manifest.Job && !i.Staged(), Round: i.Round, Verify: i.Verify, GPUs: i.GPUs, Peers: i.Peers,
		Inputs: i.Inputs, Claim: i.Claim,
	}
	assignment.Temporary = s.Apps[i.App].Copy != nil
	if i.Drain != nil {
		assignment.Quiet, assignment.Patient, assignment.Barred = i.Drain.Quiet, i.Drain.Patient, i.Drain.Barred
		assignment.Forced = i.Drain.Forced && (spec.Remote() || spec.Drain.Leases)
	}
	if i.RetiredBy != "" {
		assignment.Release = i.RetiredBy
	}
	if release := s.Apps[i.App].Releases[assignment.Release]; release != nil {
		assignment.TraceParent = release.TraceParent
	}
	return assignment
}

// Describe returns an instance as users see it.
func (s *State) Describe(i *Instance) events.Instance {
	spec, seen := s.SpecOf(i), i.Observed
	view := events.Instance{
		ID: i.ID, App: i.App, Resource: i.Resource, Host: i.Host, State: seen.State, Health: seen.Verdict.Health,
		Version: spec.Version, ConfigHash: spec.Hash, PID: seen.PID, Address: seen.Addresses[spec.MainPort()],
		RetiredBy: i.RetiredBy, WaitingFor: s.Blockers(i), Canary: i.Canary, Image: seen.Image, GPUs: i.GPUs,
		Outputs: seen.Remote.Outputs,
	}
	if spec.Script != nil {
		view.Bundle = spec.Artifact.SHA256
	}
	if i.Drain != nil && view.State == events.InstanceRunning {
		view.State = events.InstanceDraining
	}
	if names := slices.Sorted(maps.Keys(seen.Addresses)); view.Address == "" && len(names) > 0 {
		view.Address = seen.Addresses[names[0]]
	}
	if s.Silent(i.Host) {
		view.State, view.Health = events.InstanceUnknown, ""
	}
	return view
}
