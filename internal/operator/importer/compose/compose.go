// Package compose imports a Compose file, as containers. It never consults the
// environment of the importing process, and fetches nothing.
package compose

import (
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/drover-fleet/drover/internal/operator/importer/internal/draft"
	"github.com/drover-fleet/drover/internal/operator/importer/internal/source"
)

// A Folder is where a Compose file lies.
type Folder struct {
	// Path is absolute, and is what relative mounts start from.
	Path string
	// File is the name of the Compose file in it.
	File string
	// Files is where .env and each env_file are read.
	Files fs.FS
}

// Recognize reports whether root is a Compose file.
func Recognize(root *source.Node) bool {
	return root.Peek("services").Given() || root.Peek("include").Given()
}

// A project is a Compose file that is being converted. Each setting is taken out of
// it as it is carried over, so that what is left at the end is what must be named.
type project struct {
	*draft.Draft
	*types.Project
	root   *source.Node
	folder Folder
	// dotenv holds the variables of .env, and envFiles those of each env_file by its path.
	dotenv   map[string]string
	envFiles map[string]map[string]string
	// jobs holds the services that another waits for to end.
	jobs map[string]bool
	// unrestarted lists the services that Compose would leave stopped once they exit.
	unrestarted []string
	// usedFiles holds the secrets and configs that a service mounts, by that key and their name.
	usedFiles map[[2]string]bool
}

// Convert adds a resource to d for each service that `docker compose up` would start.
func Convert(d *draft.Draft, root *source.Node, folder Folder) {
	p := &project{
		Draft: d, root: root, folder: folder,
		envFiles: map[string]map[string]string{}, jobs: map[string]bool{}, usedFiles: map[[2]string]bool{},
	}
	if !p.load() {
		return
	}
	d.App = p.Project.Name
	all := root.Peek("services")
	for name := range p.DisabledServices {
		all.Peek(name).Lost("it starts only with a profile; take out its profiles to import it")
	}
	if len(p.Services) == 0 {
		all.Refusef("has none that starts without a profile, so there is nothing to run")
	}
	for _, s := range p.Services {
		for name, dependency := range s.DependsOn {
			p.jobs[name] = p.jobs[name] || dependency.Condition == types.ServiceConditionCompletedSuccessfully
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Services)) {
		n := all.Peek(name)
		s := service{project: p, config: p.Services[name], node: n, r: d.Add(n, name)}
		s.convert()
		dropRest(n, s.config)
	}
	if len(p.unrestarted) > 0 {
		all.Warnf("Drover restarts a service that exits, as Compose does not by default; set kind: job on any of these that runs once: %.500s",
			strings.Join(p.unrestarted, ", "))
	}
	dropRest(root.Peek("volumes"), p.Volumes)
	for key, why := range map[string]string{"networks": oneNetwork, "models": "", "jobs": "write it as a resource of kind job, which runs with a release"} {
		for _, n := range root.Peek(key).Fields() {
			n.Lost(why)
		}
	}
	p.dropUnusedFiles()
	p.warnOfOverride()
	d.OneMachine(all)
}

// warnOfOverride names the file that Compose would lay over this one unasked.
func (p *project) warnOfOverride() {
	if !usualName.MatchString(p.folder.File) {
		return
	}
	for _, name := range []string{"compose.override.yml", "compose.override.yaml", "docker-compose.override.yml", "docker-compose.override.yaml"} {
		if _, err := fs.Stat(p.folder.Files, name); err == nil {
			p.root.Warnf("%s is not carried over: %s", name, otherFile)
		}
	}
}

// usualName is that of a file which Compose finds by itself.
var usualName = regexp.MustCompile(`^(?:docker-)?compose\.ya?ml$`)

// take returns a setting and leaves its zero value.
func take[T any](setting *T) T {
	value := *setting
	*setting = *new(T)
	return value
}

// takeIf takes a setting that has one of these values, and leaves any other.
func takeIf[T comparable](setting *T, values ...T) (value T) {
	if slices.Contains(values, *setting) {
		value = take(setting)
	}
	return value
}
