package runpodtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
)

// Template is the id of the account's one template. Its image is template:1, its
// args are --from-template, it sets FROM_TEMPLATE=yes, and it allows only CUDA 11.8.
const Template = "tpl0000001"

// A request is the body of a create or a patch. A field that is nil was left out.
type request struct {
	Name, Type, TemplateID, Image, Args, FlashBoot *string

	Registry                             json.RawMessage
	Disk, Timeout                        *int
	Ports, DataCenterIDs, NetworkVolumes []string
	Env                                  map[string]string

	GPU *struct {
		Pools, ExcludedTypes, AllowedCUDAVersions []string

		Count          *int
		MinCUDAVersion *string
	}
	CPU     []CPU
	Workers struct{ Min, Max, IdleTimeout *int }
	Scaling *Scaling
}

// write applies a request to e, wholly or not at all. It enforces the rules that
// the OpenAPI file gives only in prose.
func (e *Endpoint) write(body []byte) (refusal *answer) {
	var r request
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&r); err != nil {
		return new(problem(http.StatusUnprocessableEntity, "validation failed", err.Error()))
	}
	if r.TemplateID != nil && *r.TemplateID != Template {
		return new(problem(http.StatusNotFound, "template not found"))
	}
	next := *e
	r.applyContainer(&next.Settings)
	r.applyCompute(&next.Settings)
	set(&next.Type, r.Type)
	set(&next.Name, r.Name)
	set(&next.Scaling, r.Scaling)
	set(&next.Timeout, r.Timeout)
	set(&next.FlashBoot, r.FlashBoot)
	set(&next.Workers.Min, r.Workers.Min)
	set(&next.Workers.Max, r.Workers.Max)
	set(&next.Workers.IdleTimeout, r.Workers.IdleTimeout)
	setList(&next.DataCenterIDs, r.DataCenterIDs)
	setList(&next.NetworkVolumes, r.NetworkVolumes)
	timeless := next.Type == "QUEUE" && next.Scaling.Type == "REQUEST_COUNT"
	if next.Workers.IdleTimeout = cmp.Or(next.Workers.IdleTimeout, 10); timeless {
		next.Workers.IdleTimeout = 0
	}

	var cause string
	switch {
	case e.Type != "" && r.Type != nil:
		cause = "type cannot be changed"
	case (next.GPU == nil) == (next.CPU == nil):
		cause = "exactly one of gpu and cpu is needed, and it cannot be changed"
	case next.GPU != nil && next.GPU.MinCUDAVersion != nil && len(next.GPU.AllowedCUDAVersions) > 0:
		cause = "minCudaVersion and allowedCudaVersions are mutually exclusive"
	case timeless && r.Workers.IdleTimeout != nil:
		cause = "idleTimeout does not apply to a queue that scales on requestCount"
	case next.Type == "LOAD_BALANCER" && next.Scaling.Type != "REQUEST_COUNT":
		cause = "a load balancer scales on requestCount"
	case next.Workers.Min > next.Workers.Max:
		cause = "workers.min is above workers.max"
	default:
		*e = next
		return nil
	}
	return new(problem(http.StatusBadRequest, cause))
}

func (r request) applyContainer(s *Settings) {
	if r.TemplateID != nil {
		s.Image, s.Args, s.Disk, s.Ports, s.Registry = "template:1", "--from-template", 20, []string{}, nil
		s.Env = map[string]string{"FROM_TEMPLATE": "yes"}
		maps.Copy(s.Env, r.Env)
	} else if r.Env != nil {
		s.Env = r.Env
	}
	set(&s.Image, r.Image)
	set(&s.Args, r.Args)
	set(&s.Disk, r.Disk)
	setList(&s.Ports, r.Ports)
	if r.Registry != nil {
		s.Registry = nil
		_ = json.Unmarshal(r.Registry, &s.Registry) // Anything but a string is none.
	}
}

func (r request) applyCompute(s *Settings) {
	for i, cpu := range r.CPU {
		r.CPU[i].Memory = 2 * cpu.VCPUCount
	}
	if setList(&s.CPU, r.CPU); r.GPU == nil {
		return
	}
	gpu := GPU{Count: 1, AllowedCUDAVersions: []string{}}
	if r.TemplateID != nil && r.GPU.MinCUDAVersion == nil {
		gpu.AllowedCUDAVersions = []string{"11.8"}
	}
	set(&gpu, s.GPU) // So only a create takes the template's versions.
	if r.GPU.Pools != nil {
		// RunPod promises no order.
		slices.Reverse(r.GPU.Pools)
		gpu.Pools, gpu.ExcludedTypes = r.GPU.Pools, r.GPU.ExcludedTypes
	}
	set(&gpu.Count, r.GPU.Count)
	setList(&gpu.AllowedCUDAVersions, r.GPU.AllowedCUDAVersions)
	if floor := r.GPU.MinCUDAVersion; floor != nil {
		if gpu.MinCUDAVersion = floor; *floor == "" {
			gpu.MinCUDAVersion = nil
		}
	}
	s.GPU = &gpu
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func setList[T any](field *[]T, value []T) {
	if value != nil {
		*field = value
	}
}
