package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/drover-fleet/drover/pkg/events"
)

// A job keeps its last runs: many that succeeded, since those keep it from running
// again, and a few of the others.
const (
	maxSucceededRuns = 200
	maxOtherRuns     = 20
)

// A Run is one execution of a job. It outlives the instance that made it.
type Run struct {
	// ID and Serial are those of its instance.
	ID       string `json:"id"`
	Serial   int64  `json:"serial"`
	App      string `json:"app"`
	Resource string `json:"resource"`
	// Hash is the job's config hash.
	Hash      string    `json:"hash"`
	Release   string    `json:"release,omitempty"`
	Host      string    `json:"host,omitempty"`
	Status    RunStatus `json:"status"`
	ExitCode  *int      `json:"exit_code,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// RunStatus is how a run stands.
type RunStatus string

// The statuses of a run.
const (
	RunRunning   RunStatus = "running"
	RunSucceeded RunStatus = "succeeded"
	RunFailed    RunStatus = "failed"
	RunUnknown   RunStatus = "unknown" // its instance was given up with no outcome
)

// Succeeded reports whether a job has run to a good end at this config hash.
func (r *Resource) Succeeded(hash string) bool {
	return slices.ContainsFunc(r.Runs, func(run *Run) bool { return run.Hash == hash && run.Status == RunSucceeded })
}

// EverSucceeded reports whether a job has run to a good end at any config hash.
func (r *Resource) EverSucceeded() bool {
	return slices.ContainsFunc(r.Runs, func(run *Run) bool { return run.Status == RunSucceeded })
}

// BeginRun records that a job's instance has been told to run.
func (s *State) BeginRun(i *Instance) { s.AddRun(s.runOf(i)) }

// EndRun records the outcome of a job's instance, going by its host's last report.
func (s *State) EndRun(i *Instance, now time.Time) {
	run := s.runOf(i)
	run.EndedAt, run.ExitCode = now, i.Observed.ExitCode
	switch i.Observed.State {
	case events.InstanceExited:
		run.Status = RunSucceeded
	case events.InstanceFailed, events.InstanceStopped:
		run.Status = RunFailed
	default:
		run.Status = RunUnknown
	}
	s.AddRun(run)
}

func (s *State) runOf(i *Instance) *Run {
	return &Run{
		ID: i.ID, Serial: i.Serial, App: i.App, Resource: i.Resource, Hash: s.SpecOf(i).Hash,
		Release: i.Release, Host: i.Host, Status: RunRunning, StartedAt: i.StartedAt,
	}
}

// AddRun stores a run, in the place of any with its id, and deletes those past the limits.
func (s *State) AddRun(run *Run) {
	s.Put(run)
	succeeded, others := 0, 0
	for _, old := range slices.Backward(slices.Clone(s.Apps[run.App].Resources[run.Resource].Runs)) {
		if old.Status == RunSucceeded {
			if succeeded++; succeeded > maxSucceededRuns {
				s.Delete(old)
			}
		} else if others++; others > maxOtherRuns {
			s.Delete(old)
		}
	}
}

// Key implements [Record].
func (r *Run) Key() string { return "run." + r.App + "." + r.Resource + "." + r.ID }

func (r *Run) attach(s *State) {
	r.detach(s)
	res := s.Apps[r.App].Resources[r.Resource]
	at, _ := slices.BinarySearchFunc(res.Runs, r, func(a, b *Run) int { return cmp.Or(cmp.Compare(a.Serial, b.Serial), cmp.Compare(a.ID, b.ID)) })
	res.Runs = slices.Insert(res.Runs, at, r)
}

func (r *Run) detach(s *State) {
	res := s.Apps[r.App].Resources[r.Resource]
	res.Runs = slices.DeleteFunc(res.Runs, func(other *Run) bool { return other.ID == r.ID })
}
