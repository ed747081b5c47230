package compose

import (
	"cmp"
	"path"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/drover-fleet/drover/internal/operator/importer/internal/draft"
	"github.com/drover-fleet/drover/internal/operator/importer/internal/source"
	"github.com/drover-fleet/drover/pkg/manifest"
)

func (s *service) convertVolumes() {
	from := s.node.Peek("volumes")
	for _, v := range take(&s.config.Volumes) {
		kind, name, target, readOnly := take(&v.Type), take(&v.Source), take(&v.Target), take(&v.ReadOnly)
		switch {
		case kind == types.VolumeTypeBind:
			s.bind(from, name, target, readOnly)
		case kind == types.VolumeTypeVolume && name != "":
			s.r.Volumes = append(s.r.Volumes, manifest.Volume{Source: s.Volume(from, name), Target: draft.Mountable(from, target), ReadOnly: readOnly})
		default:
			from.Warnf("the %.20s at %.80s is not carried over: a volume is a name or a path on the host", kind, target)
			continue
		}
		if v.Bind != nil {
			v.Bind.CreateHostPath = true // Its default, which is not written.
		}
		dropRest(from, v)
	}
}

// bind mounts a path of the host.
func (s *service) bind(from *source.Node, name, target string, readOnly bool) {
	if strings.HasPrefix(name, "~") {
		from.Warnf("%.80s is not carried over: write an absolute path on the host", name)
		return
	}
	if !path.IsAbs(name) {
		from.Warnf("%.80s is taken as a path of this machine, which each host must have too; Drover neither copies nor makes it", name)
		name = path.Join(s.folder.Path, name)
	}
	s.r.Volumes = append(s.r.Volumes, manifest.Volume{Source: draft.Mountable(from, name), Target: draft.Mountable(from, target), ReadOnly: readOnly})
}

// convertFiles mounts the files of secrets and configs, as Compose does. It reads none.
func (s *service) convertFiles() {
	for _, use := range take(&s.config.Secrets) {
		s.mountFile("secrets", "/run/secrets", types.FileReferenceConfig(use), s.Secrets[use.Source].File)
	}
	for _, use := range take(&s.config.Configs) {
		s.mountFile("configs", "/", types.FileReferenceConfig(use), s.Configs[use.Source].File)
	}
}

func (s *service) mountFile(key, folder string, use types.FileReferenceConfig, file string) {
	from := s.node.Peek(key)
	name, target := take(&use.Source), take(&use.Target)
	if target = cmp.Or(target, name); !path.IsAbs(target) {
		target = path.Join(folder, target)
	}
	s.usedFiles[[2]string{key, name}] = true
	if file == "" {
		from.Warnf("%.80s is not carried over: put it in a file on the host, and mount that at %.80s", name, target)
		return
	}
	s.bind(from, file, target, true)
	dropRest(from, use)
}

// dropUnusedFiles names the secrets and configs that no service has mounted.
func (p *project) dropUnusedFiles() {
	for _, key := range []string{"secrets", "configs"} {
		for _, n := range p.root.Peek(key).Fields() {
			if p.usedFiles[[2]string{key, n.Key}] {
				for _, field := range n.Fields() {
					if field.Key != "file" {
						field.Drop("")
					}
				}
			} else {
				n.Lost("no service uses it")
			}
		}
	}
}
