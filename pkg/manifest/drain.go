package manifest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/known"
)

// Drain says how to tell that an instance has no work left, beyond what the
// gateways count on its routes, and how long to wait for that.
type Drain struct {
	// Like names the known program that instances are drained and stopped as, or is
	// [LikeNone]. It defaults to the one that the command or the image names. Without
	// it, a host looks for one among each instance's processes.
	Like string `json:"like,omitempty"`
	// Quiet tells a cordoned instance to take nothing new.
	Quiet *Hook `json:"quiet,omitempty"`
	// Resume undoes Quiet. Without it, a quieted instance that is wanted back is
	// restarted once idle.
	Resume *Hook `json:"resume,omitempty"`
	// Busy asks the instance how much work it has.
	Busy *Busy `json:"busy,omitempty"`
	// Leases waits until the instance holds no lease in Redis.
	Leases bool `json:"leases,omitempty"`
	// Deadline is how long after its cordon an instance's drain is overdue.
	Deadline   Duration   `json:"deadline,omitzero"`
	OnDeadline OnDeadline `json:"on_deadline,omitempty"`
}

// LikeNone is the [Drain.Like] of a resource that is to be taken for no known program.
const LikeNone = "none"

// completeLike gives a service the stop signal and the order that its program needs,
// where it sets none. The rest of a known program's drain is its host's to carry out.
func (r *Resource) completeLike() {
	if r.Kind != Service || r.Remote() {
		return
	}
	program := known.Named(r.Drain.Like)
	if r.Drain.Like == "" {
		program = r.namedProgram()
	}
	if program == nil {
		return
	}
	r.Drain.Like, r.Stop.Signal = program.Name, cmp.Or(r.Stop.Signal, Signal(program.Signal))
	if program.StopFirst {
		r.Rollout.Order = cmp.Or(r.Rollout.Order, StopFirst)
	}
}

// namedProgram returns the known program that r says it runs, or nil.
func (r *Resource) namedProgram() *known.Program {
	argv := slices.Concat(r.Entrypoint.Argv(), r.Command.Argv())
	if len(argv) == 0 || strings.HasPrefix(argv[0], "-") {
		// Options alone go to the image's own program.
		return known.InImage(r.Image)
	}
	return cmp.Or(known.InCommand(argv), known.InCommand(r.Command.Argv()))
}

// OnDeadline says what becomes of a drain that is overdue.
type OnDeadline string

// The choices of [Drain.OnDeadline].
const (
	Hold  OnDeadline = "hold"  // keep the cordon and the alert
	Skip  OnDeadline = "skip"  // reopen the instance and leave it behind
	Force OnDeadline = "force" // stop it, cutting its work
)

// A Hook tells an instance something. Exactly one of Signal, HTTP and Exec is set.
type Hook struct {
	Signal Signal       `json:"signal,omitempty"`
	HTTP   *PortRequest `json:"http,omitempty"`
	Exec   *ExecCheck   `json:"exec,omitempty"`
	// Timeout bounds one attempt.
	Timeout Duration `json:"timeout,omitzero"`
}

// A PortRequest is an HTTP request to one of an instance's ports.
type PortRequest struct {
	// Port names the port. Without it, the resource's main port is meant.
	Port string `json:"port,omitempty"`
	HTTPCheck
}

// Busy is a probe of an instance's work. Exactly one of HTTP, Exec and Metric is set.
type Busy struct {
	// HTTP is answered with a count, which is 0 when the instance is idle.
	HTTP *PortRequest `json:"http,omitempty"`
	// Exec exits with 0 when the instance is idle.
	Exec   *ExecCheck `json:"exec,omitempty"`
	Metric *Metric    `json:"metric,omitempty"`
	// Interval is the time between probes.
	Interval Duration `json:"interval,omitzero"`
	// Timeout bounds one probe.
	Timeout Duration `json:"timeout,omitzero"`
}

// A Metric counts work by Prometheus gauges, summed over all their labels.
type Metric struct {
	// Port names the port. Without it, the resource's main port is meant.
	Port string `json:"port,omitempty"`
	// Path is where the metrics are served.
	Path string `json:"path,omitempty"`
	// Names are the gauges, all of which must be there.
	Names []string `json:"names"`
}
