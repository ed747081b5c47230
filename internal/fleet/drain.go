package fleet

import (
	"fmt"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
)

// A Drain is one stretch of time in which an instance takes no new work, because
// it is retired or its host is held.
type Drain struct {
	// ID tells this drain from the instance's earlier ones, in what others report.
	ID    int64      `json:"id"`
	Stage DrainStage `json:"stage"`
	Since time.Time  `json:"since"`
	// CordonedAt is when its app's own cordon began to name the instance.
	CordonedAt time.Time `json:"cordoned_at,omitzero"`
	// WasFailing is true if the instance was failing before the drain could be the cause.
	WasFailing bool `json:"was_failing,omitempty"`

	// Gateways holds what each gateway has in flight, until that is nothing.
	Gateways map[string]int `json:"gateways,omitempty"`
	// Leases is Redis's last answer, if there has been one.
	Leases *protocol.Leases `json:"leases,omitempty"`

	// Overdue is true once the passing of the deadline has been announced.
	Overdue bool `json:"overdue,omitempty"`
	// Forced is true if the instance is to stop whatever work it has.
	Forced bool `json:"forced,omitempty"`
	// EndedAt is when the instance was told to stop.
	EndedAt time.Time `json:"ended_at,omitzero"`
	StopTerms
}

// StopTerms say how a host is to stop an instance.
type StopTerms struct {
	// Patient is true if its exit is waited for, however long that takes.
	Patient bool `json:"patient,omitempty"`
	// Barred is true if the stop relies on a bar in Redis, which the host checks first.
	Barred bool `json:"barred,omitempty"`
}

// Unconfirmed stands in [Drain.Gateways] for one that may still be routing there.
const Unconfirmed = -1

// A DrainStage is how far a drain has come. It only moves forward, by the
// transitions in this file and by [State.Stop].
type DrainStage string

const (
	// stageClosing: gateways have yet to confirm that they send it nothing more.
	stageClosing DrainStage = "closing"
	// stageQuiet: its host has been asked to quiet it, and its work is waited for.
	stageQuiet DrainStage = "quiet"
	// stageBarring: it is idle, and Redis has been asked to bar it from taking leases.
	stageBarring DrainStage = "barring"
	// stageEnded: it has been told to stop.
	stageEnded DrainStage = "ended"
)

// Quieted reports whether the host has been asked to quiet the instance.
func (d *Drain) Quieted() bool { return d.Stage != stageClosing }

// BarAsked reports whether Redis is to bar the instance. There is no way back from that.
func (d *Drain) BarAsked() bool { return d.Stage == stageBarring || d.Stage == stageEnded }

// Close begins a drain, unless one is under way.
func (s *State) Close(i *Instance, now time.Time) {
	if i.Drain != nil {
		return
	}
	i.Drain = &Drain{ID: s.NextSerial(now), Stage: stageClosing, Since: now, WasFailing: i.Failing()}
	s.AwaitGateways(i)
	// An instance that is retired with no process is drained once its host says so.
	s.AskAboutWork(i, now)
}

// Quiet has the host quiet a closed instance, and count its work.
func (s *State) Quiet(i *Instance, now time.Time) {
	s.advanceDrain(i, stageClosing, stageQuiet)
	s.AskAboutWork(i, now)
}

// Bar has Redis bar a quiet instance, if it holds no lease.
func (s *State) Bar(i *Instance) { s.advanceDrain(i, stageQuiet, stageBarring) }

func (s *State) advanceDrain(i *Instance, from, to DrainStage) {
	if i.Drain.Stage != from {
		panic(fmt.Sprintf("the drain of %s cannot go from %s to %s", i.ID, i.Drain.Stage, to))
	}
	i.Drain.Stage = to
	s.Put(i)
}

// Force lets a draining instance be stopped, and killed, whatever work it has.
func (s *State) Force(i *Instance) {
	i.Drain.Forced, i.Drain.Patient = true, false
	s.Put(i)
}

// Reopen ends the drain of an instance that is not retired. Whatever happened to
// it while it was closed, such as a reboot, fails no release.
func (s *State) Reopen(i *Instance, now time.Time) {
	i.Drain, i.Forgiven, i.ReopenedAt = nil, i.Observed.Failures, now
	if i.Ready() {
		i.Release = ""
	}
	s.AskAboutWork(i, now)
}

// AwaitGateways has a drain wait for every gateway that may route to the instance.
func (s *State) AwaitGateways(i *Instance) {
	i.Drain.Gateways = map[string]int{}
	for name, g := range s.Gateways {
		if g.Offered(i) {
			i.Drain.Gateways[name] = Unconfirmed
		}
	}
	s.Put(i)
}

// AskAboutWork disregards what the host has said of an instance's work, and asks again.
func (s *State) AskAboutWork(i *Instance, now time.Time) {
	i.Round = s.NextSerial(now)
	s.Put(i)
}

// NeedsRestart reports whether only a restart can make a draining instance take work again.
func (s *State) NeedsRestart(i *Instance) bool {
	settings := s.SpecOf(i).Drain
	return i.Drain.Quieted() && settings.Quiet != nil && settings.Resume == nil
}
