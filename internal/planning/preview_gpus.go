package planning

import (
	"fmt"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/placement"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// warnOfGPUs tells of a process that asks for no GPUs and is to start on a host that has some.
func (p *Plan) warnOfGPUs(s *fleet.State, r placement.Roll) {
	at := slices.IndexFunc(r.Stage, func(place placement.Slot) bool { return s.Hosts[place.Host()].Info.GPUs > 0 })
	if at < 0 || r.Spec.Driver != manifest.DriverProcess || r.Spec.GPUs > 0 {
		return
	}
	switch devices, set := r.Spec.Env[manifest.GPUVariable]; {
	case !set:
		p.Warnings = append(p.Warnings, fmt.Sprintf(`%s has no gpus, and so will see none of the GPUs of %s; set gpus if it uses one, or %s: "" in its env if not`,
			r.Resource, r.Stage[at].Host(), manifest.GPUVariable))
	case devices != "" && devices != "-1":
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s sets %s, and so may see GPUs of %s that other instances hold; set gpus instead",
			r.Resource, manifest.GPUVariable, r.Stage[at].Host()))
	}
}
