package fleet

import (
	"fmt"
	"maps"
	"slices"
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

// Routed reports whether any of the spec's ports has a route.
func (p *Spec) Routed() bool {
	for _, port := range p.Ports {
		if port.Route != "" {
			return true
		}
	}
	return false
}

// Backend returns an instance as gateways see it, and whether they see it at all.
// One that has taken another's place is shown before it is open, so that its
// route's requests wait for it.
func (s *State) Backend(i *Instance) (protocol.Backend, bool) {
	spec := s.SpecOf(i)
	if awaited := i.Admitted() && i.Replaces != "" && spec.Routed(); !i.Offered() && !awaited {
		return protocol.Backend{}, false
	}
	backend := protocol.Backend{App: i.App, Resource: i.Resource, Host: i.Host, Open: i.Offered() && s.Open(i)}
	if i.Drain != nil {
		backend.Drain = i.Drain.ID
	}
	if i.Retired() && !i.Yielding() {
		return backend, true
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Ports)) {
		if port := spec.Ports[name]; port.Route != "" {
			backend.Ports = append(backend.Ports, protocol.BackendPort{Route: port.Route, Hold: port.RouteHold.Std(), Address: i.Observed.Addresses[name]})
		}
	}
	return backend, true
}
