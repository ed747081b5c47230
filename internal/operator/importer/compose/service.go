package compose

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/drover-fleet/drover/internal/operator/importer/internal/draft"
	"github.com/drover-fleet/drover/internal/operator/importer/internal/source"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A service is one that is being converted.
type service struct {
	*project
	config types.ServiceConfig
	node   *source.Node
	r      *draft.Resource
	// publishes is set when a port has a fixed number on the host.
	publishes bool
}

func (s *service) convert() {
	c, r := &s.config, s.r
	s.convertImage()
	r.Workdir = draft.Literal(s.node.Peek("working_dir"), take(&c.WorkingDir))
	r.User = draft.Literal(s.node.Peek("user"), take(&c.User))
	s.convertCommands()
	s.convertEnv()
	s.convertVolumes()
	s.convertFiles()
	s.convertLimits()

	r.Stop.Signal = manifest.Signal(strings.TrimPrefix(strings.ToUpper(take(&c.StopSignal)), "SIG"))
	r.Stop.Grace = (*manifest.Duration)(take(&c.StopGracePeriod))
	for name, dependency := range take(&c.DependsOn) {
		at := s.node.Peek("depends_on", name)
		if _, starts := s.Services[name]; !starts {
			at.Lost("that service is not imported")
			continue
		}
		if r.DependsOn = append(r.DependsOn, s.Draft.Name(name)); dependency.Restart {
			at.Peek("restart").Lost("a change to one resource restarts no other")
		}
		if !dependency.Required {
			at.Peek("required").Lost("a resource waits for all that it depends on")
		}
	}

	// What only a service can have is left in a job, to be named.
	if s.jobs[c.Name] {
		r.Kind = manifest.Job
		takeIf(&c.Restart, types.RestartPolicyNo)
		return
	}
	s.convertPorts()
	s.convertHealth()
	s.convertDeploy()
}

func (s *service) convertImage() {
	c, r := &s.config, s.r
	r.Image = draft.Literal(s.node.Peek("image"), take(&c.Image))
	if take(&c.Build) != nil {
		r.Image = cmp.Or(r.Image, strings.ToLower(s.Project.Name+"-"+c.Name))
		s.node.Peek("build").Lost("Drover builds no image; build this one on each host with `docker compose build`, or push it to a registry")
	}
	takeIf(&c.PullPolicy, types.PullPolicyAlways)
	if takeIf(&c.PullPolicy, types.PullPolicyNever, types.PullPolicyBuild) != "" {
		r.Docker.Pull = manifest.PullNever
	}
}

func (s *service) convertCommands() {
	// An empty list, unlike none, clears what the image has.
	entrypoint, command := take(&s.config.Entrypoint), take(&s.config.Command)
	if entrypoint != nil && len(entrypoint) == 0 {
		entrypoint = []string{""}
	}
	if command != nil && len(command) == 0 && entrypoint == nil {
		s.node.Peek("command").Lost("only an entrypoint can clear the image's command")
	}
	s.r.SetEntrypoint(s.node.Peek("entrypoint"), entrypoint)
	s.r.SetCommand(s.node.Peek("command"), manifest.Command{Args: command})
}

func (s *service) convertPorts() {
	from := s.node.Peek("ports")
	for _, config := range take(&s.config.Ports) {
		if cmp.Or(config.Protocol, "tcp") != "tcp" {
			from.Warnf("%d/%.20s is not carried over: only TCP ports are published", config.Target, config.Protocol)
			continue
		}
		port := s.r.Port(from, int(config.Target))
		switch published, err := strconv.Atoi(cmp.Or(config.Published, "0")); {
		case err != nil:
			from.Warnf("%d is published on a free port, and not on one of %.20s", config.Target, config.Published)
		case port.Publish != 0 && port.Publish != published:
			from.Warnf("%d is published once, on %d, and not on %d too", config.Target, port.Publish, published)
		default:
			port.Publish, s.publishes = published, s.publishes || published != 0
		}
		if config.HostIP != "" && config.HostIP != "0.0.0.0" {
			from.Warnf("%d is published on the host's advertised address, and not on %.50s", config.Target, config.HostIP)
		}
		dropRest(from, types.ServicePortConfig{Name: config.Name, AppProtocol: config.AppProtocol})
	}
}

// startupTimeout is the manifest's default.
const startupTimeout = 5 * time.Minute

func (s *service) convertHealth() {
	h, from := s.config.HealthCheck, s.node.Peek("healthcheck")
	if h == nil {
		return
	}
	if h.Disable || len(h.Test) > 0 && h.Test[0] == "NONE" {
		s.config.HealthCheck = nil
		return
	}
	if len(h.Test) < 2 {
		s.config.HealthCheck = nil
		from.Lost("Drover does not run an image's own HEALTHCHECK; give it a test")
		return
	}
	check := manifest.Check{Exec: &manifest.ExecCheck{}, Continuous: true}
	if test := take(&h.Test); test[0] == "CMD" {
		check.Exec.Command.Args = test[1:]
	} else {
		check.Exec.Command.Shell = strings.Join(test[1:], " ")
	}
	check.Interval, check.Timeout = manifest.Duration(value(take(&h.Interval))), manifest.Duration(value(take(&h.Timeout)))
	check.Failures = int(value(take(&h.Retries)))
	s.r.SetCheck(from.Peek("test"), check)

	// This is how long Docker gives a container before it calls it unhealthy.
	patience := time.Duration(value(take(&h.StartPeriod))) + time.Duration(cmp.Or(check.Failures, 3))*cmp.Or(check.Interval.Std(), 30*time.Second)
	if patience > startupTimeout {
		s.r.StartupTimeout = manifest.Duration(patience)
	}
}

// value returns what a pointer points to, or zero.
func value[T any](pointer *T) T { return *cmp.Or(pointer, new(T)) }
