package compose

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/drover-fleet/drover/pkg/manifest"
)

func (s *service) deploy() *types.DeployConfig {
	s.config.Deploy = cmp.Or(s.config.Deploy, &types.DeployConfig{})
	return s.config.Deploy
}

// convertLimits converts what a container takes of its host, and which host that may be.
func (s *service) convertLimits() {
	c, r, resources := &s.config, s.r, &s.deploy().Resources
	limits := cmp.Or(resources.Limits, &types.Resource{})
	cpus := cmp.Or(take(&c.CPUS), float32(take(&limits.NanoCPUs)))
	r.CPUs, _ = strconv.ParseFloat(strconv.FormatFloat(float64(cpus), 'f', -1, 32), 64) // 0.1, and not 0.10000000149
	r.Memory = manifest.Size(cmp.Or(take(&c.MemLimit), take(&limits.MemoryBytes)))

	for _, request := range take(&c.Gpus) {
		s.convertGPUs(request)
	}
	if reserved := resources.Reservations; reserved != nil {
		reserved.Devices = slices.DeleteFunc(reserved.Devices, func(request types.DeviceRequest) bool {
			gpu := slices.Contains(request.Capabilities, "gpu")
			if gpu {
				s.convertGPUs(request)
			}
			return gpu
		})
	}

	r.Docker.Init = take(&c.Init)
	r.Docker.IPC = manifest.IPC(takeIf(&c.Ipc, "private", "shareable", "host", "none"))
	if r.Docker.IPC != "host" && r.Docker.IPC != "none" {
		r.Docker.ShmSize = manifest.Size(take(&c.ShmSize))
	}
	for name, limit := range take(&c.Ulimits) {
		if r.Docker.Ulimits == nil {
			r.Docker.Ulimits = map[string]manifest.Ulimit{}
		}
		r.Docker.Ulimits[name] = manifest.Ulimit{Soft: cmp.Or(limit.Single, limit.Soft), Hard: cmp.Or(limit.Single, limit.Hard)}
	}

	placement := &s.deploy().Placement
	placement.Constraints = slices.DeleteFunc(placement.Constraints, s.convertConstraint)
}

func (s *service) convertGPUs(request types.DeviceRequest) {
	count := int(request.Count)
	switch {
	case len(request.IDs) > 0:
		count = len(request.IDs)
		s.node.Warnf("device_ids are not carried over: Drover picks which GPUs an instance gets")
	case count <= 0:
		count = 1
		s.node.Warnf("asks for all GPUs, and gets 1; set gpus to the number that it needs")
	}
	s.r.GPUs += count
	takeIf(&request.Driver, "nvidia")
	dropRest(s.node.Peek("gpus"), types.DeviceRequest{Driver: request.Driver, Options: request.Options})
}

var constraint = regexp.MustCompile(`^node\.(?:hostname|labels\.([\w.-]+)) *== *([\w.-]+)$`)

// convertConstraint reports whether hosts can say the same as a constraint, and has it do so.
func (s *service) convertConstraint(text string) bool {
	switch parts, hosts := constraint.FindStringSubmatch(text), &s.r.Hosts; {
	case parts == nil || len(hosts.Names) > 0 || parts[1] == "" && len(hosts.Labels) > 0:
		return false
	case parts[1] == "":
		hosts.Names = parts[2:]
	case hosts.Labels == nil:
		hosts.Labels = map[string]string{parts[1]: parts[2]}
	default:
		hosts.Labels[parts[1]] = parts[2]
	}
	return true
}

// convertDeploy converts how many instances there are, and how they restart and roll.
func (s *service) convertDeploy() {
	c, r, deploy := &s.config, s.r, s.deploy()
	r.Replicas.Count = c.GetScale()
	c.Scale, deploy.Replicas = nil, nil
	r.Replicas.Each = takeIf(&deploy.Mode, "global", "replicated") == "global"

	policy := take(&c.Restart)
	if deploy.RestartPolicy != nil {
		policy = cmp.Or(take(&deploy.RestartPolicy.Condition), policy)
	}
	switch policy, tries, _ := strings.Cut(policy, ":"); policy {
	case "":
		s.unrestarted = append(s.unrestarted, r.Name)
	case "always", "any", "unless-stopped":
	case "no", "none":
		r.Restart = manifest.RestartNever
	case "on-failure":
		if r.Restart = manifest.RestartOnFailure; tries != "" {
			s.node.Peek("restart").Warnf("the number of tries is not carried over: Drover goes on trying, with a backoff")
		}
	default:
		s.node.Peek("restart").Refusef("want no, on-failure, always or unless-stopped")
	}

	if update := deploy.UpdateConfig; update != nil {
		if update.Parallelism != nil {
			if r.Rollout.Batch.Count = int(*take(&update.Parallelism)); r.Rollout.Batch.Count == 0 {
				r.Rollout.Batch.Percent = 100
			}
		}
		takeIf(&update.FailureAction, "rollback")
		// Drover starts first wherever two instances can coexist, and only there.
		if s.exclusive() {
			takeIf(&update.Order, "stop-first")
		} else if takeIf(&update.Order, "start-first", "stop-first") == "stop-first" {
			r.Rollout.Order = manifest.StopFirst
		}
	}
}

// exclusive reports whether an instance holds something that a second one on its host could not.
func (s *service) exclusive() bool {
	return s.publishes || slices.ContainsFunc(s.r.Volumes, func(v manifest.Volume) bool { return v.Named() && !v.ReadOnly })
}
