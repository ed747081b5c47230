package planning

import (
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// Awaited says what an instance that is on its way out is waited for.
func Awaited(s *fleet.State, i *fleet.Instance) string {
	switch blockers := s.Blockers(i); {
	case s.Blocked(i):
		return blockedAdvice(i)
	case s.SpecOf(i).Kind == manifest.Job:
		return "job " + i.String() + " to finish"
	case i.Drain == nil && s.SpecOf(i).Remote() && !i.Ready():
		return i.String() + " to appear"
	case i.Drain == nil:
		return i.String() + " to be taken out of service"
	case len(blockers) > 0:
		return fmt.Sprintf("%s to drain: %s", i, strings.Join(blockers, "; "))
	case i.Want() == protocol.WantDrain && s.Away(i.Host):
		return i.String() + " to be stopped, which it is not while " + s.HostOf(i).Away()
	}
	return i.String() + " to stop"
}

// Working returns the instances of a held host that may still have work.
func Working(s *fleet.State, host *fleet.Host) []*fleet.Instance {
	var busy []*fleet.Instance
	for i := range fleet.Sorted(host.Instances) {
		if !i.Staged() && !i.Ended() && (s.SpecOf(i).Kind == manifest.Job || len(s.Blockers(i)) > 0) {
			busy = append(busy, i)
		}
	}
	return busy
}
