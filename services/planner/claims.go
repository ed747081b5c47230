package planner

import (
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
)

// rivalShown is how long status tells of a machine that was refused a name.
const rivalShown = 10 * time.Minute

// checkClaim refuses a machine that claims the name of another. Silence alone
// frees a name only if the host has no instances: they may still be running, and
// the newcomer would start each again under the same id.
func (t *term) checkClaim(b *batch, name string, request hostRequest) error {
	var holder protocol.HostInfo
	claim := request.Hello
	switch host := t.state.Hosts[name]; {
	case host == nil, host.Info.Identity == "":
	case host.Stale && host.Info.Identity != claim.Identity:
		// The record is from before a restore, and the host may have been rebuilt since. A
		// later planner has then answered the claimant. Any other has to give the machine on
		// record time to call, and the recount gives it no instance under an old id.
		if request.Seen.Stamp() <= t.state.Meta.Horizon && time.Since(t.beganAt) < t.SilentAfter {
			return errRecovering
		}
	case host.State == events.Online || len(host.Instances) > 0:
		holder = host.Info
	}
	for _, input := range b.inputs {
		if report, ok := input.(planning.HostReport); ok && report.Host == name {
			holder = report.Info
		}
	}
	if holder.Identity != "" && holder.Identity != claim.Identity {
		if address := plain.Clip(claim.Address, 64); t.rivals.note(name, address) {
			t.Log.Warn("refused a second machine the name of a host", "host", name, "address", address)
		}
		return protocol.NameInUse.Errorf("%s: %[2]s is the machine at %[3]s; choose another name, or if this one replaces it, run `drover host remove %[2]s` and add it again",
			protocol.NameTaken, name, holder.Address)
	}
	if host := t.state.Hosts[name]; host == nil || host.Info.Identity != claim.Identity {
		t.rivals.forget(name)
	}
	return nil
}

// rivals holds the last machine that was refused each name. It is safe for
// concurrent use, and is not stored: one that goes on trying is noted again.
type rivals struct {
	mu     sync.Mutex
	byHost map[string]rival
}

type rival struct {
	address string
	at      time.Time
}

// note records a rival, and reports whether it has not been seen lately.
func (r *rivals) note(host, address string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byHost == nil {
		r.byHost = map[string]rival{}
	}
	last := r.byHost[host]
	r.byHost[host] = rival{address, time.Now()}
	return last.address != address || time.Since(last.at) > rivalShown
}

func (r *rivals) forget(host string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byHost, host)
}

func (r *rivals) recent() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	addresses := map[string]string{}
	for host, rival := range r.byHost {
		if time.Since(rival.at) <= rivalShown {
			addresses[host] = rival.address
		}
	}
	return addresses
}
