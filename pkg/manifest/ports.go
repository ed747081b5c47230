package manifest

import (
	"encoding/json"
	"slices"
	"strings"
)

// MarshalJSON writes a route's hold even when it is 0s, which is not the default.
func (p Port) MarshalJSON() ([]byte, error) {
	type object Port
	if p.Route == "" {
		return json.Marshal(object(p))
	}
	return json.Marshal(struct {
		object
		RouteHold Duration `json:"route_hold"`
	}{object(p), p.RouteHold})
}

// MainPort returns the name of the port that an instance sees as PORT: its only
// port, or the one named "http". It returns "" when there is no such port.
func (r Resource) MainPort() string {
	for name := range r.Ports {
		if name == "http" || len(r.Ports) == 1 {
			return name
		}
	}
	return ""
}

// FixedPort returns the number that the named port must have on its host, or 0.
func (r Resource) FixedPort(name string) int {
	if r.Driver == DriverDocker {
		return r.Ports[name].Publish
	}
	return r.Ports[name].Port
}

// FixedPorts returns the host's port numbers that r insists on, in order. Two
// instances that share one cannot run on the same host.
func (r Resource) FixedPorts() []int {
	var fixed []int
	for name := range r.Ports {
		if port := r.FixedPort(name); port != 0 {
			fixed = append(fixed, port)
		}
	}
	slices.Sort(fixed)
	return fixed
}

// PortVariable returns the name of the environment variable that holds the
// number of the named port: PORT_ADMIN_UI for "admin-ui".
func PortVariable(name string) string {
	return "PORT_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}
