package runpod

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/remote"
)

var (
	types      = map[manifest.EndpointType]string{manifest.EndpointQueue: typeQueue, manifest.EndpointLoadBalancer: typeBalancer}
	flashBoots = map[manifest.FlashBoot]string{
		manifest.FlashBootOff: "OFF", manifest.FlashBootOn: "FLASHBOOT", manifest.FlashBootPriority: "PRIORITY_FLASHBOOT",
	}
)

// A difference is how an endpoint departs from a request.
type difference struct {
	// change is the least that would remove it.
	change change
	// fields say so for people, in the manifest's words, and show no variable's value.
	fields []string
}

func nameOf(r remote.Request) string { return r.App + "-" + r.Resource }

// warmWorkers returns the workers.min that an endpoint should have now.
func warmWorkers(r remote.Request) int {
	if r.Cool && r.Spec.RunPod.Type == manifest.EndpointLoadBalancer {
		return 0
	}
	return r.Spec.RunPod.Workers.Min
}

func compare(have endpoint, r remote.Request) difference {
	var d difference
	c, want := &d.change, r.Spec.RunPod
	c.Name = differ(&d, "name", have.Name, nameOf(r))
	if want.Template == "" {
		c.containerChange = d.container(have, r)
	} else {
		c.containerChange = d.overTemplate(have, r)
	}
	if want.GPU != nil {
		c.GPU = d.gpu(have, *want.GPU)
	}
	var cpus []cpu
	for _, machine := range want.CPU {
		cpus = append(cpus, cpu{machine.Flavor, machine.VCPUs})
	}
	if d.differSet("cpu", describeCPUs(have.CPU), describeCPUs(cpus)) != nil {
		c.CPU = cpus
	}

	c.Workers.Min = differ(&d, "workers.min", have.Workers.Min, warmWorkers(r))
	c.Workers.Max = differ(&d, "workers.max", have.Workers.Max, want.Workers.Max)
	if idle := want.Workers.IdleTimeout.Std(); idle > 0 {
		c.Workers.IdleTimeout = differ(&d, "workers.idle_timeout in seconds", have.Workers.IdleTimeout, int(idle.Seconds()))
	}
	c.Scaling = differ(&d, "scaling", have.Scaling, scalingOf(want.Scaling))
	c.DataCenterIDs = d.differSet("data_centers", have.DataCenterIDs, want.DataCenters)
	c.NetworkVolumes = d.differSet("network_volumes", have.NetworkVolumes, want.NetworkVolumes)
	c.Timeout = differ(&d, "timeout in milliseconds", have.Timeout, want.Timeout.Std().Milliseconds())
	c.FlashBoot = differ(&d, "flashboot", have.FlashBoot, flashBoots[want.FlashBoot])
	return d
}

func (d *difference) container(have endpoint, r remote.Request) (c containerChange) {
	want := r.Spec.RunPod
	c.Image = differ(d, "image", have.Image, r.Spec.Image)
	c.Args = differ(d, "args", have.Args, want.Args)
	// RunPod names no default size to go back to.
	c.Disk = differ(d, "disk_gb", have.Disk, cmp.Or(want.DiskGB, have.Disk))
	c.Ports = d.differSet("ports", have.Ports, want.Ports)
	c.Registry = differ(d, "registry", registryID(have.Registry), registryID(want.Registry))

	env := environment(r)
	either := maps.Clone(env)
	maps.Copy(either, have.Env)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		has, isSet := have.Env[name]
		if wants, isWanted := env[name]; has != wants || isSet != isWanted {
			// A patch replaces the variables as a whole.
			c.Env, d.fields = env, append(d.fields, "env."+name+" differs")
		}
	}
	return c
}

func environment(r remote.Request) map[string]string {
	env := map[string]string{}
	maps.Copy(env, r.Env)
	maps.Copy(env, r.Secrets)
	env[remote.MarkVariable] = r.Mark
	if r.Spec.RunPod.Template != "" {
		env[templateVariable] = templateStamp(r.Spec, env)
	}
	return env
}

func (d *difference) gpu(e endpoint, want manifest.RunPodGPU) (c gpuChange) {
	have := e.GPU
	// Pools and exclusions are one selection, which a patch replaces as a whole.
	pools, excluded := d.differSet("gpu.pools", have.Pools, want.Pools), d.differSet("gpu.exclude", have.ExcludedTypes, want.Exclude)
	if pools != nil || excluded != nil {
		c.Pools, c.ExcludedTypes = want.Pools, want.Exclude
	}
	c.Count = differ(d, "gpu.count", cmp.Or(have.Count, 1), want.Count)
	c.AllowedCUDAVersions = d.differSet("gpu.cuda", have.AllowedCUDAVersions, want.CUDA)
	c.MinCUDAVersion = differ(d, "gpu.min_cuda", have.MinCUDAVersion, want.MinCUDA)
	return c
}

// differ returns the value to send, or nil if the endpoint has it.
func differ[T comparable](d *difference, field string, have, want T) *T {
	if have == want {
		return nil
	}
	d.fields = append(d.fields, fmt.Sprintf("%s is %s, not %s", field, cmp.Or(fmt.Sprint(have), "empty"), cmp.Or(fmt.Sprint(want), "empty")))
	return &want
}

// differSet is differ for a list whose order means nothing.
func (d *difference) differSet(field string, have, want []string) []string {
	spell := func(set []string) string { return strings.Join(slices.Sorted(slices.Values(set)), ", ") }
	if differ(d, field, spell(have), spell(want)) == nil {
		return nil
	}
	return append([]string{}, want...)
}

func describeCPUs(cpus []cpu) (all []string) {
	for _, c := range cpus {
		all = append(all, fmt.Sprintf("%s with %d vCPUs", c.ID, c.VCPUCount))
	}
	return all
}

func scalingOf(s manifest.RunPodScaling) scaling {
	if s.RequestCount > 0 {
		return scaling{Type: "REQUEST_COUNT", RequestCount: s.RequestCount}
	}
	return scaling{Type: "QUEUE_DELAY", QueueDelay: float32(s.QueueDelay.Std().Seconds())}
}

func (s scaling) String() string {
	if s.RequestCount > 0 {
		return fmt.Sprint("request_count ", s.RequestCount)
	}
	return fmt.Sprint("queue_delay ", s.QueueDelay, "s")
}
