package stage

// The cues of a run under faults.
const (
	Toil   Cue = "toil"   // a puppet with drain.leases needs no queue, and notes each job that it does
	Slog   Cue = "slog"   // a few of those jobs outlast a lease that is not renewed
	Unique Cue = "unique" // no other process may have its instance's id
	Sole   Cue = "sole"   // nor its resource and host
)

// The verbs of such a run.
const (
	Twin Verb = "twin" // it started beside a process that [Unique] or [Sole] rules out
	Kill Verb = "kill" // the test is about to kill it
)
