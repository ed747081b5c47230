package fleet

import "github.com/drover-fleet/drover/pkg/manifest"

// A Scale is how many instances a service is to have. It is apart from specs, so that
// a release or a rollback changes it only by changing the manifest's own number.
type Scale struct {
	App      string            `json:"app"`
	Resource string            `json:"resource"`
	Replicas manifest.Replicas `json:"replicas"`
	// Declared is the manifest's number at the time when Replicas was set.
	Declared manifest.Replicas `json:"declared"`
}

// Replicas returns how many instances a resource is to have once spec is wanted of it.
func (a *App) Replicas(resource string, spec *Spec) manifest.Replicas {
	if r := a.Resources[resource]; r != nil && r.Scale != nil && r.Scale.Declared == spec.Replicas {
		return r.Scale.Replicas
	}
	return spec.Replicas
}

// SetSpec makes a stored spec the one that is wanted of a resource. With nil, the
// resource is removed.
func (s *State) SetSpec(r *Resource, spec *Spec) {
	if spec == nil {
		r.Spec, r.Fallback = "", ""
	} else {
		r.Spec = spec.ID
	}
	s.Put(r)
	if spec != nil && spec.Kind == manifest.Service && (r.Scale == nil || r.Scale.Declared != spec.Replicas) {
		s.Put(&Scale{App: r.App, Resource: r.Name, Replicas: spec.Replicas, Declared: spec.Replicas})
	}
}

// Key implements [Record].
func (c *Scale) Key() string { return "scale." + c.App + "." + c.Resource }

func (c *Scale) attach(s *State) { s.Apps[c.App].Resources[c.Resource].Scale = c }
func (c *Scale) detach(s *State) { s.Apps[c.App].Resources[c.Resource].Scale = nil }
