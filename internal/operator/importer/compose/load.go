package compose

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"

	"github.com/drover-fleet/drover/internal/operator/importer/internal/credential"
	"github.com/drover-fleet/drover/internal/operator/importer/internal/draft"
	"github.com/drover-fleet/drover/internal/operator/importer/internal/source"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/manifest"
)

const otherFile = "import reads one Compose file; join them first with `docker compose config --no-interpolate`"

// load has compose-go read the file, and reports whether it could. The library is
// given a finished tree, so that it reads no file and no variable by itself.
func (p *project) load() bool {
	if include := p.root.Peek("include"); !include.Empty() {
		include.Refusef(otherFile)
	}
	all := p.root.At("services")
	var names []string
	for _, n := range all.Fields() {
		names = append(names, n.Key)
	}
	if !p.Expect(all, names) {
		return false
	}
	p.dotenv = p.readEnvFile(p.root, ".env", false)
	model := map[string]any{}
	for _, n := range p.root.Fields() {
		switch {
		case n.Key == "version": // It has no meaning any more.
		case !strings.HasPrefix(n.Key, "x-"):
			dropExtensions(n)
			model[n.Key] = n.Value(p.scalar)
		case !n.Anchors():
			n.Drop("")
		}
	}
	declareDefaultNetwork(model)
	services, _ := model["services"].(map[string]any)
	p.screen(all, services)
	if p.Refused() {
		return false
	}
	name, _ := model["name"].(string)
	name = loader.NormalizeProjectName(cmp.Or(p.dotenv["COMPOSE_PROJECT_NAME"], name, filepath.Base(p.folder.Path)))
	var err error
	if p.Project, err = parse(model, cmp.Or(name, "app")); err != nil {
		problem := strings.TrimPrefix(err.Error(), "validating : ")
		p.root.Refusef("not a valid Compose file: %s", plain.Clip(credential.Mask(problem), 500))
	}
	return err == nil
}

// declareDefaultNetwork adds the one network that a service may name without declaring it.
func declareDefaultNetwork(model map[string]any) {
	if model["networks"] == nil {
		model["networks"] = map[string]any{}
	}
	if networks, ok := model["networks"].(map[string]any); ok && networks["default"] == nil {
		networks["default"] = nil
	}
}

func parse(model map[string]any, name string) (_ *types.Project, err error) {
	// The library trusts the types of some values before it has checked them.
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("a value has the wrong type: %v", failure)
		}
	}()
	logrus.SetOutput(io.Discard) // It logs spellings that it no longer likes, and still reads.
	details := types.ConfigDetails{ConfigFiles: []types.ConfigFile{{Config: model}}, Environment: types.Mapping{}}
	return loader.LoadWithContext(context.Background(), details, func(o *loader.Options) {
		o.SetProjectName(name, true)
		o.SkipInclude, o.SkipNormalization, o.SkipResolveEnvironment, o.ResolvePaths = true, true, true, false
		// Variables have been replaced, and this step also gives their values types.
		o.Interpolate.Substitute = func(text string, _ template.Mapping) (string, error) { return text, nil }
	})
}

// named are the mappings whose keys a user chooses, and which so have no extensions.
var named = strings.Fields("services volumes networks secrets configs environment labels depends_on")

// dropExtensions names the x- keys in n, which mean something only to other tools.
func dropExtensions(n *source.Node) {
	if n.Shape != source.Mapping {
		if n.Shape == source.List {
			for _, item := range n.Items() {
				dropExtensions(item)
			}
		}
		return
	}
	for _, field := range n.Fields() {
		if strings.HasPrefix(field.Key, "x-") && !slices.Contains(named, n.Key) {
			field.Drop("")
		} else {
			dropExtensions(field)
		}
	}
}

var portRange = regexp.MustCompile(`([0-9]+)-([0-9]+)`)

// screen keeps from the library what would have it read a file, or make far more of a
// service than a manifest can hold.
func (p *project) screen(all *source.Node, services map[string]any) {
	sizes, bases := map[string]int{}, map[string]string{}
	for _, n := range all.Fields() {
		service, _ := services[n.Key].(map[string]any)
		delete(service, "label_file")
		n.Peek("label_file").Drop("")
		bases[n.Key], _ = service["extends"].(string)
		if extends, ok := service["extends"].(map[string]any); ok {
			if bases[n.Key], _ = extends["service"].(string); extends["file"] != nil {
				n.Peek("extends", "file").Refusef(otherFile)
			}
		}
		ports := 0
		for _, bounds := range portRange.FindAllStringSubmatch(fmt.Sprint(service["ports"]), -1) {
			first, _ := strconv.ParseUint(bounds[1], 10, 16)
			last, _ := strconv.ParseUint(bounds[2], 10, 16)
			ports += max(int(last)-int(first), 0)
		}
		// A range may be written for both sides.
		if sizes[n.Key] = n.Size() + ports*len(`"p1":{"port":1},`); ports >= 2*draft.MaxPorts {
			n.Peek("ports").Refusef("over the limit of 1,000 ports for one resource")
		}
	}
	total := 0
	for name := range sizes {
		// The bound on steps ends a cycle, which the library then names.
		for step := 0; sizes[name] > 0 && step < len(sizes); step++ {
			total, name = total+sizes[name], bases[name]
		}
	}
	if total > manifest.MaxSize {
		all.Refusef("%s once its extends and port ranges are written out", source.TooLarge)
	}
}
