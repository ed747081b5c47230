package manifest

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/names"
)

// A Volume is written SOURCE:TARGET, or SOURCE:TARGET:ro.
type Volume struct {
	// Source is a name, or an absolute path on the host.
	Source string
	// Target is an absolute path in a container, or a path within the folder of a process.
	Target   string
	ReadOnly bool
}

// Named reports whether v is a volume that Drover makes, and not a path on the host.
func (v Volume) Named() bool { return !path.IsAbs(v.Source) }

// MarshalText implements [encoding.TextMarshaler].
func (v Volume) MarshalText() ([]byte, error) {
	if v.ReadOnly {
		return []byte(v.Source + ":" + v.Target + ":ro"), nil
	}
	return []byte(v.Source + ":" + v.Target), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (v *Volume) UnmarshalText(text []byte) error {
	source, rest, _ := strings.Cut(string(text), ":")
	target, mode, _ := strings.Cut(rest, ":")
	switch target = path.Clean(target); {
	case target == "/" || target == ".":
		return errors.New("want SOURCE:TARGET, where TARGET is a path such as /data in a container, or ./data for a process")
	case !path.IsAbs(source) && !names.Valid(source):
		return errors.New("want a volume's name or an absolute path on the host before the colon")
	case mode != "" && mode != "ro" && mode != "rw":
		return errors.New("want ro or rw after the second colon")
	}
	*v = Volume{Source: path.Clean(source), Target: target, ReadOnly: mode == "ro"}
	return nil
}

func (v *Volume) decode(p *parser, n *node) {
	if err := v.UnmarshalText([]byte(n.text)); err != nil {
		p.rejectf(n, "%v, got %s", err, n)
	}
}

func (p *parser) checkVolumes(list *node, r Resource) {
	for i, v := range r.Volumes {
		same := func(other Volume) bool { return other.Target == v.Target }
		nested := func(other Volume) bool {
			return strings.HasPrefix(other.Target, v.Target+"/") || strings.HasPrefix(v.Target, other.Target+"/")
		}
		switch n := list.items[i]; {
		case v == Volume{}: // It has been rejected.
		case slices.ContainsFunc(r.Volumes[:i], same):
			p.faultf(n, "another volume has this target too")
		case r.Driver == DriverDocker:
			if !path.IsAbs(v.Target) {
				p.faultf(n, "want an absolute path in the container after the colon")
			}
		case path.IsAbs(v.Target) || strings.HasPrefix(v.Target+"/", "../"):
			p.faultf(n, "want a path within the instance's folder after the colon, such as ./data")
		case slices.ContainsFunc(r.Volumes[:i], nested):
			p.faultf(n, "one volume of a process cannot be inside another")
		case v.ReadOnly:
			p.faultf(n, "ro is only for a container; a process gets a link, which cannot bar a write")
		}
	}
}

// checkSharedVolumes refuses one name for a container's volume and a process's, which
// would look shared and be two.
func (p *parser) checkSharedVolumes(all *node, resources map[string]Resource) {
	firstUser := map[string]string{}
	for name, r := range byKey(resources) {
		for i, v := range r.Volumes {
			if other, used := firstUser[v.Source]; !used {
				firstUser[v.Source] = name
			} else if v.Source != "" && v.Named() && resources[other].Driver != r.Driver {
				p.faultf(all.at(name).at("volumes").items[i], "%.80s has this volume too, and a process and a container can share only a path of the host", other)
			}
		}
	}
}
