package manifest

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"
)

// complete fills in what the tree at root left out.
func (m *Manifest) complete(root *node) {
	m.Rollout.OnFailure = cmp.Or(m.Rollout.OnFailure, Rollback)
	for name, r := range m.Resources {
		r.Version = cmp.Or(r.Version, m.Version)
		r.complete(root.at("resources").at(name))
		m.Resources[name] = r
	}
}

func (r *Resource) complete(n *node) {
	r.Kind = cmp.Or(r.Kind, Service)
	r.Driver = cmp.Or(r.Driver, DriverProcess)
	r.Stop.Signal = cmp.Or(r.Stop.Signal, "TERM")
	// Two spellings of one folder must not hash differently.
	if r.Workdir = path.Clean(r.Workdir); r.Workdir == "." {
		r.Workdir = ""
	}
	setDefault(&r.Replicas, n.at("replicas"), Replicas{Count: 1})
	if r.Kind == Job {
		setDefault(&r.Timeout, n.at("timeout"), Duration(time.Hour))
		return
	}

	r.Restart = cmp.Or(r.Restart, RestartAlways)
	setDefault(&r.StartupTimeout, n.at("startup_timeout"), Duration(5*time.Minute))
	setDefault(&r.MinUptime, n.at("min_uptime"), Duration(2*time.Second))
	r.Rollout.Batch = cmp.Or(r.Rollout.Batch, Batch{Count: 1})
	if len(r.FixedPorts()) > 0 {
		r.Rollout.Order = cmp.Or(r.Rollout.Order, StopFirst)
	}
	r.Rollout.Order = cmp.Or(r.Rollout.Order, StartFirst)

	completeChecks(r.Checks, n.at("checks"))
	for name, port := range r.Ports {
		completeChecks(port.Checks, n.at("ports").at(name).at("checks"))
	}
}

func completeChecks(checks []Check, list *node) {
	for i := range checks {
		c, n := &checks[i], list.items[i]
		setDefault(&c.Interval, n.at("interval"), Duration(10*time.Second))
		setDefault(&c.Timeout, n.at("timeout"), Duration(5*time.Second))
		setDefault(&c.Failures, n.at("failures"), 3)
		setDefault(&c.Successes, n.at("successes"), 1)
		setDefault(&c.Continuous, n.at("continuous"), true)
		if c.HTTP != nil {
			c.HTTP.Method = cmp.Or(strings.ToUpper(c.HTTP.Method), "GET")
			c.HTTP.Path = cmp.Or(c.HTTP.Path, "/")
		}
		if c.WebSocket != nil {
			c.WebSocket.Path = cmp.Or(c.WebSocket.Path, "/")
		}
	}
}

// setDefault is for fields in which a zero that was written out is not the same
// as nothing.
func setDefault[T any](field *T, n *node, value T) {
	if !n.given() {
		*field = value
	}
}

// sortLists orders the lists that are sets. It comes after the checks, which
// find an item's line by its position.
func (m *Manifest) sortLists() {
	for name, r := range m.Resources {
		slices.Sort(r.DependsOn)
		slices.Sort(r.Hosts.Names)
		r.DependsOn, r.Hosts.Names = slices.Compact(r.DependsOn), slices.Compact(r.Hosts.Names)
		m.Resources[name] = r
	}
}
