package provisioner

import (
	"errors"
	"maps"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/internal/probe"
	"github.com/drover-fleet/drover/internal/secret"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

// resolve fills in what only the host knows of an instance: its ports, and its
// secrets as they are now.
func (h *host) resolve(r record) (driver.Instance, error) {
	a := r.Assignment
	secrets, err := secret.Resolve(a.Spec.Secrets)
	if err != nil {
		return driver.Instance{}, err
	}
	env := map[string]string{
		"DROVER_APP":      a.App,
		"DROVER_RESOURCE": a.Resource,
		"DROVER_INSTANCE": a.Instance,
		"DROVER_HOST":     h.Host,
		"DROVER_VERSION":  a.Spec.Version,
		"DROVER_ADDRESS":  h.Address,
	}
	ports := r.portVariables()
	maps.Copy(env, ports)
	for name, value := range a.Spec.Env {
		env[name] = ports.expand(value)
	}
	if a.Spec.Drain.Leases && h.Redis != "" {
		env["DROVER_BIN"] = h.Executable
		if h.RedisCA != "" {
			env["DROVER_REDIS_CA"] = h.RedisCA
		}
		if probe.HasPassword(h.Redis) {
			secrets["DROVER_REDIS"] = h.Redis
		} else {
			env["DROVER_REDIS"] = h.Redis
		}
	}
	a.Spec.Command = ports.expandCommand(a.Spec.Command)
	return driver.Instance{ID: a.Instance, Spec: a.Spec, Env: env, Secrets: secrets, Ports: r.Ports}, nil
}

// checkLeases bars a run that could take no lease, and so would always look idle.
func (h *host) checkLeases(spec manifest.Resource) error {
	switch {
	case !spec.Drain.Leases:
		return nil
	case h.Redis == "":
		return errors.New("the resource has drain.leases, so this host's provisioner needs --redis")
	case h.Executable == "":
		return errors.New("drain.leases needs the path of drover, and the provisioner was given none")
	}
	return nil
}

// variables holds values by name.
type variables map[string]string

func (r *record) portVariables() variables {
	v := variables{}
	for name, port := range r.Ports {
		v[manifest.PortVariable(name)] = strconv.Itoa(port)
	}
	if port, ok := r.Ports[r.Assignment.Spec.MainPort()]; ok {
		v["PORT"] = strconv.Itoa(port)
	}
	return v
}

// expand substitutes ${NAME} for these variables, and leaves all else as it is.
func (v variables) expand(text string) string {
	var pairs []string
	for name, value := range v {
		pairs = append(pairs, "${"+name+"}", value)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (v variables) expandCommand(command manifest.Command) manifest.Command {
	expanded := manifest.Command{Shell: v.expand(command.Shell)}
	for _, arg := range command.Args {
		expanded.Args = append(expanded.Args, v.expand(arg))
	}
	return expanded
}
