package planning

import (
	"github.com/drover-fleet/drover/internal/planning/draft"
	"github.com/drover-fleet/drover/internal/planning/lifecycle"
	"github.com/drover-fleet/drover/internal/planning/placement"
	"github.com/drover-fleet/drover/internal/planning/recovery"
	"github.com/drover-fleet/drover/internal/planning/rehearsal"
	"github.com/drover-fleet/drover/internal/protocol"
)

// These are the names that callers outside planning still use.
type (
	Restore  = recovery.Restore
	Recount  = recovery.Recount
	Rehearse = rehearsal.Request
	Answer   = rehearsal.Answer
	Lookup   = placement.Lookup
)

// The same for values.
var (
	NeedsRecount   = recovery.NeedsRecount
	Survey         = rehearsal.Survey
	CheckRehearsal = rehearsal.Check
	Awaited        = lifecycle.Awaited
	Working        = lifecycle.Working
	Overdue        = lifecycle.Overdue
	TraceParent    = protocol.TraceParent
)

// The same for constants.
const (
	RehearsalTimeout = rehearsal.DefaultTimeout
	CleanupTimeout   = rehearsal.DefaultCleanupTimeout
	Source           = draft.Source
)
