package planning

import (
	"strings"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/draft"
	"github.com/drover-fleet/drover/internal/planning/lifecycle"
	"github.com/drover-fleet/drover/internal/planning/recovery"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// Lapsed says that Redis was found without a cordon that is still wanted.
type Lapsed struct {
	Host, Owner string
}

// Apply implements [Input].
func (in Lapsed) Apply(d *draft.Draft) error {
	const reason = "Redis no longer had it, and it has been written again"
	name, ours := strings.CutPrefix(in.Owner, fleet.ReleaseOwnerPrefix)
	switch host := d.Hosts[in.Host]; {
	case host == nil:
	case !ours:
		d.NoteHost(host, draft.Expired, in.Owner, reason)
	case d.Apps[name] != nil:
		d.NoteApp(name, draft.Expired, events.Cordon{Host: in.Host, Owner: in.Owner, Reason: reason})
	}
	return nil
}

// RedisReport says how Redis stands.
type RedisReport struct {
	Down    string
	Strange []string
}

// maxStrange bounds the keys that are named as not being a planner's.
const maxStrange = 20

// Apply implements [Input].
func (in RedisReport) Apply(d *draft.Draft) error {
	d.Meta.Redis.Down, d.Meta.Redis.Strange = in.Down, in.Strange[:min(len(in.Strange), maxStrange)]
	d.Put(d.Meta)
	return nil
}

// LeaseReport is what Redis says of a draining instance.
type LeaseReport protocol.Leases

// Apply implements [Input].
func (in LeaseReport) Apply(d *draft.Draft) error {
	i, leases := d.Instances[in.Instance], protocol.Leases(in)
	if i != nil && i.PriorBar == fleet.BarUnknown {
		recovery.SettlePriorBar(d, i, leases)
	}
	if i == nil || i.Drain == nil || i.Drain.ID != in.Drain || i.Drain.Leases != nil && *i.Drain.Leases == leases {
		return nil
	}
	i.Drain.Leases = &leases
	if leases.Held == 0 && leases.Unknown == "" {
		lifecycle.ProbeAgain(d, i)
	}
	d.Put(i)
	d.Revisit(d.Apps[i.App])
	return nil
}
