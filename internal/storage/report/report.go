// Package report folds the events of a release into its report, and writes that
// as JSON and as Markdown.
package report

import (
	"encoding/json"
	"time"

	"github.com/drover-fleet/drover/pkg/events"
)

const schemaVersion = 1

// A Report is the record of one release. The zero value is ready for
// [Report.Apply], and so is one read back from JSON.
type Report struct {
	SchemaVersion  int                  `json:"schema_version"`
	Release        string               `json:"release"`
	App            string               `json:"app"`
	Kind           events.ReleaseKind   `json:"kind"`
	Version        string               `json:"version"`
	Source         events.Source        `json:"source"`
	Status         events.ReleaseStatus `json:"status"`
	Reason         string               `json:"reason"`
	RolledBack     bool                 `json:"rolled_back"`
	WaitingFor     []string             `json:"waiting_for"`
	StartedAt      time.Time            `json:"started_at"`
	EndedAt        *time.Time           `json:"ended_at"`
	Diff           events.Diff          `json:"diff"`
	Actions        []events.Action      `json:"actions"`
	LeftOut        []events.Omission    `json:"left_out"`
	Baseline       []events.Instance    `json:"baseline"`
	FinalInventory []events.Instance    `json:"final_inventory"`
	Cleanup        Cleanup              `json:"cleanup"`

	// Target is the release that a rollback goes back to.
	Target string `json:"target,omitempty"`

	// Only a rehearsal has these.
	Identity        *events.Identity `json:"identity,omitempty"`
	SelectedActions []string         `json:"selected_actions,omitempty"`
	TemporaryApp    string           `json:"temporary_app,omitempty"`
	Resumes         string           `json:"resumes,omitempty"`

	index *index
}

// Cleanup follows the instances that a release took out of service, which may
// go on draining long after it has ended.
type Cleanup struct {
	Status CleanupStatus `json:"status"`
	// Stopped holds instance ids, in the order in which they stopped.
	Stopped  []string          `json:"stopped"`
	Draining []events.Instance `json:"draining"`
	// Left is what a rehearsal had not removed when it ended.
	Left []events.Leftover `json:"left,omitempty"`
}

// CleanupStatus says whether anything is left to stop.
type CleanupStatus string

// The statuses of a cleanup.
const (
	CleanupPending CleanupStatus = "pending"
	CleanupPassed  CleanupStatus = "passed" // the release has ended and nothing drains
	CleanupFailed  CleanupStatus = "failed" // a rehearsal left something
)

// document is a Report without its MarshalJSON.
type document Report

// document returns r as scripts are promised it: no list is null.
func (r Report) document() document {
	r.SchemaVersion = max(r.SchemaVersion, schemaVersion)
	for _, names := range []*[]string{&r.WaitingFor, &r.Diff.New, &r.Diff.Changed, &r.Diff.Removed, &r.Diff.Unchanged, &r.Cleanup.Stopped} {
		*names = orEmpty(*names)
	}
	for _, instances := range []*[]events.Instance{&r.Baseline, &r.FinalInventory, &r.Cleanup.Draining} {
		*instances = orEmpty(*instances)
	}
	r.Actions, r.LeftOut = orEmpty(r.Actions), orEmpty(r.LeftOut)
	return document(r)
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// MarshalJSON writes an absent list as an empty one.
func (r Report) MarshalJSON() ([]byte, error) { return json.Marshal(r.document()) }
