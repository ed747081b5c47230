package planning

import (
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
)

// peersOf returns the address of each resource that a spec names with
// ${resources.NAME.host}: as planned, or else that of its newest instance.
func peersOf(s *fleet.State, spec *fleet.Spec, planned map[string]string) map[string]string {
	var peers map[string]string
	for _, name := range spec.Peers() {
		host := planned[name]
		if res := s.Apps[spec.App].Resources[name]; host == "" && res != nil {
			for _, i := range res.Instances {
				if !i.Staged() && (!i.Retired() || i.Yielding) {
					host = i.Host
				}
			}
		}
		if host == "" {
			continue
		}
		if peers == nil {
			peers = map[string]string{}
		}
		peers[name] = s.Hosts[host].Info.Address
	}
	return peers
}

// addressed reports whether an instance of the app has been given a resource's address.
func addressed(app *fleet.App, resource string) bool {
	return slices.ContainsFunc(app.Instances(), func(i *fleet.Instance) bool { return i.Peers[resource] != "" && !i.Retired() })
}
