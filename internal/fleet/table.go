package fleet

import "github.com/drover-fleet/drover/internal/protocol"

// Table returns the whole table that gateways route by. It has an entry for each
// instance that they have been offered, and one for each route, which keeps the
// route's requests from going anywhere else while no instance is open.
func (s *State) Table() map[string]protocol.Backend {
	table := map[string]protocol.Backend{}
	for id, i := range s.Instances {
		if i.Offered() {
			table[id] = *s.backend(i)
		}
	}
	for _, r := range s.Routes {
		if r.Resource != "" {
			table[r.Key()] = *r.backend()
		}
	}
	return table
}

// TableChanges returns the entries of the [State.Table] that changes may have
// touched, with nil for one that is not in it.
func (s *State) TableChanges(changes []Change) map[string]*protocol.Backend {
	entries := map[string]*protocol.Backend{}
	for _, change := range changes {
		switch record := change.Record.(type) {
		case *Instance:
			if entries[record.ID] = nil; !change.Deleted && record.Offered() {
				entries[record.ID] = s.backend(record)
			}
		case *Route:
			if entries[record.Key()] = nil; !change.Deleted && record.Resource != "" {
				entries[record.Key()] = record.backend()
			}
		}
	}
	return entries
}

func (s *State) backend(i *Instance) *protocol.Backend {
	backend := &protocol.Backend{App: i.App, Resource: i.Resource, Host: i.Host, Open: s.Open(i)}
	if i.Drain != nil {
		backend.Drain = i.Drain.ID
	}
	if !i.Retired() {
		backend.Ports = s.RoutedPorts(i)
	}
	return backend
}

func (r *Route) backend() *protocol.Backend {
	return &protocol.Backend{App: r.App, Resource: r.Resource, Ports: []protocol.BackendPort{{Route: r.Route, Hold: r.Hold}}}
}
