package fleet

import (
	"fmt"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// A Gateway is one that has joined, and has neither signed off nor been forgotten.
type Gateway struct {
	Name  string               `json:"name"`
	Info  protocol.GatewayInfo `json:"info"`
	State events.HostState     `json:"state"`
	Since time.Time            `json:"since"`
	// Serial orders its last change of state among offers, as no clock can.
	Serial int64 `json:"serial,omitempty"`
}

// OfferedToAll is the [Instance.Offer] of one that any gateway, even a silent one, may know of.
const OfferedToAll = 1

// Offered reports whether g may have been told that it can route to i.
func (g *Gateway) Offered(i *Instance) bool {
	return i.Offered() && (g.State == events.Online || g.Serial >= i.Offer)
}

// CheckGateway refuses a gateway that claims the name of another, since it
// cannot speak for the other's requests.
func (s *State) CheckGateway(name string, info protocol.GatewayInfo) error {
	if g := s.Gateways[name]; g != nil && g.Info.Identity != info.Identity {
		return fmt.Errorf("the name %[1]s belongs to the gateway at %[2]s; choose another with --name, or `drover gateway forget %[1]s` if that one is gone for good", name, g.Info.Address)
	}
	return nil
}
