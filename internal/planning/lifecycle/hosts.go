package lifecycle

import (
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/draft"
	"github.com/drover-fleet/drover/pkg/events"
)

// SetHostState notes that a host is online or silent, and announces a change.
func SetHostState(d *draft.Draft, host *fleet.Host, state events.HostState) {
	if host.State == state {
		return
	}
	d.Emit(nil, events.HostChanged{Host: host.Name, From: host.State, To: state})
	host.State, host.Since, host.Revoked = state, d.Now, false
	d.PutHost(host)
	CountQuorum(d)
	for _, i := range host.Instances {
		if state == events.Silent && i.Retired() {
			d.NoteSilent(i.App, host)
		}
	}
}

// CountQuorum notes whether at least half of the hosts are heard from.
func CountQuorum(d *draft.Draft) {
	online := 0
	for _, host := range d.Hosts {
		if host.State == events.Online {
			online++
		}
	}
	if quorum := 2*online >= len(d.Hosts) && (online > 0 || !d.Meta.Recovering); quorum == d.Meta.QuorumSince.IsZero() {
		if d.Meta.QuorumSince = draft.Never; quorum {
			d.Meta.QuorumSince = d.Now
		}
		d.Put(d.Meta)
	}
}
