package protocol

// A TunnelEnd is where a gateway takes tunnels. It is zero if it takes none.
type TunnelEnd struct {
	Address string `json:"address"`
	// Key is the gateway's public key.
	Key string `json:"key"`
}

// TunnelInfo is what a host's tunnel service says of itself in every exchange.
type TunnelInfo struct {
	// Key must be the TunnelKey of its host's [HostInfo].
	Key string `json:"key"`
}

// A TunnelPlan is all that a host's tunnel service needs to know.
type TunnelPlan struct {
	// Gateways holds every gateway, by name.
	Gateways map[string]TunnelGateway `json:"gateways,omitempty"`
	// Addresses are those of the host's ports that have a route, sorted. Gateways
	// may connect to no other.
	Addresses []string `json:"addresses,omitempty"`
}

// A TunnelGateway is a gateway as hosts see it.
type TunnelGateway struct {
	End TunnelEnd `json:"end,omitzero"`
	// Silent is true while the planner does not hear from it. It may still be routing.
	Silent bool `json:"silent,omitempty"`
}

// TunnelEntry returns the key, in a gateway's feed, of the [Backend] that stands
// for a tunnelled host itself. No instance has such an id.
func TunnelEntry(host string) string { return "host/" + host }
