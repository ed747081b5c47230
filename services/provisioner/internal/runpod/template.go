package runpod

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/remote"
)

// templateVariable records what was laid over which template. RunPod copies a
// template in and keeps no link to it, so nothing else shows that it is due again.
const templateVariable = "DROVER_TEMPLATE"

// templateStamp changes with the template, and with which of its settings are overridden.
func templateStamp(spec manifest.Resource, env map[string]string) string {
	e := spec.RunPod
	sum := sha256.Sum256(fmt.Append(nil, spec.Image != "", e.Args != "", e.DiskGB != 0, len(e.Ports) != 0, e.Registry != "", slices.Sorted(maps.Keys(env))))
	return fmt.Sprintf("%s+%x", e.Template, sum[:6])
}

// overTemplate compares only the container settings that the manifest gives. If any
// differs it sends them all, with the template, which supplies the rest afresh.
func (d *difference) overTemplate(have endpoint, r remote.Request) containerChange {
	want, env := r.Spec.RunPod, environment(r)
	have.Image, have.Args = given(r.Spec.Image, have.Image), given(want.Args, have.Args)
	have.Registry = given(want.Registry, have.Registry)
	if len(want.Ports) == 0 {
		have.Ports = nil
	}
	have.Env = maps.Clone(have.Env)
	maps.DeleteFunc(have.Env, func(name, _ string) bool {
		_, ours := env[name]
		return !ours
	})

	before := len(d.fields)
	if d.container(have, r); len(d.fields) == before {
		return containerChange{}
	}
	all := new(difference).container(endpoint{}, r)
	all.TemplateID = want.Template
	return all
}

// given returns have if the manifest has a value to compare it with.
func given(want, have string) string {
	if want == "" {
		return ""
	}
	return have
}
