package stage

// The cues about work.
const (
	Busy   Cue = "busy"   // the metrics show waiting jobs, and a [LongJob] does not end
	Garble Cue = "garble" // the metrics lack a gauge
)

// The verbs about work.
const (
	Quiet  Verb = "quiet"
	Resume Verb = "resume"
	Begin  Verb = "begin"  // it took a [LongJob]
	Finish Verb = "finish" // and finished it
)

// A puppet with drain.leases moves jobs from one Redis list to another.
const (
	Queue = "queue"
	Done  = "done"
	// LongJob is noted in the journal instead, where a flush cannot lose it.
	LongJob = "long"
)
