package protocol

import (
	"time"

	"github.com/drover-fleet/drover/pkg/manifest"
)

// GatewayInfo is what a gateway says of itself in every exchange.
type GatewayInfo struct {
	// Identity is made once and kept in the gateway's folder. The planner refuses
	// a second gateway that claims a name under another identity.
	Identity string `json:"identity"`
	// Address is where the gateway listens.
	Address string `json:"address"`
	Version string `json:"version"`
	// Tunnel is where hosts that cannot be dialled find the gateway.
	Tunnel TunnelEnd `json:"tunnel,omitzero"`
	// Leaving signs off: the gateway has nothing in flight and routes no more.
	Leaving bool `json:"leaving,omitempty"`
}

// A Backend is an instance as gateways see it.
type Backend struct {
	App      string `json:"app"`
	Resource string `json:"resource"`
	Host     string `json:"host"`
	// Ports holds its routes. A route exists while any backend has it, open or
	// not, and its requests wait for one to open.
	Ports []BackendPort `json:"ports,omitempty"`
	// Open is true if it can be sent new requests.
	Open bool `json:"open,omitempty"`
	// Drain, if not zero, asks for the backend's [Traffic]. It is then not open.
	Drain int64 `json:"drain,omitempty"`
	// TunnelKey is set only under a [TunnelEntry], which has a Host and nothing else.
	// That host's instances are reached through a tunnel opened with this key.
	TunnelKey string `json:"tunnel_key,omitempty"`
}

// A BackendPort is a port that has a route.
type BackendPort struct {
	Route manifest.Route `json:"route"`
	Hold  time.Duration  `json:"hold"`
	// Address is IP:PORT. It may be empty while the backend is not open.
	Address string `json:"address,omitempty"`
}

// Traffic is a gateway's promise that it sends a draining backend nothing more,
// even after a restart, and its count of what is left.
type Traffic struct {
	// Drain is that of the [Backend].
	Drain    int64 `json:"drain"`
	InFlight int   `json:"in_flight"`
}
