// Package flash imports the flash_manifest.json that `flash build` writes, as RunPod endpoints.
package flash

import (
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/operator/importer/internal/draft"
	"github.com/drover-fleet/drover/internal/operator/importer/internal/source"
	"github.com/drover-fleet/drover/pkg/manifest"
)

var (
	// codeKeys describe the Python code that Flash would upload.
	codeKeys = strings.Fields(`python_version target_python_version source_fingerprint function_registry routes functions file_path
		module_path local_path_prefix handler_file config_variable is_live_resource`)
	// outputKeys are what a build or a deployment wrote back.
	outputKeys = strings.Fields(`generated_at resources_endpoints endpoint_id aiKey`)
)

// Recognize reports whether root is a Flash manifest.
func Recognize(root *source.Node) bool { return root.Peek("resources").Shape == source.Mapping }

// Convert adds an endpoint to d for each resource of a manifest.
func Convert(d *draft.Draft, root *source.Node) {
	// Flash records a resource that failed and goes on with the rest.
	d.App, d.OnFailure = root.At("project_name").Text(), manifest.Keep
	if version := root.At("version"); version.Given() && version.Text() != "1.0" {
		version.Warnf("read as version 1.0, the only one known")
	}
	all := root.At("resources")
	resources := all.Fields()
	if len(resources) == 0 {
		all.Refusef("is empty, and an app needs at least one resource; to remove an app, use `drover destroy`")
	}
	var names []string
	var mothership *source.Node
	for _, n := range resources {
		names = append(names, n.Key)
		if flag := n.At("is_mothership"); flag.Bool() {
			if mothership != nil {
				flag.Refusef("only one resource can be the mothership")
			}
			mothership = n
		}
	}
	if !d.Expect(all, names) {
		return
	}
	for _, n := range resources {
		r := d.Add(n, n.Key)
		convertEndpoint(r, n)
		convertEnv(d, r, n, mothership)
	}

	parts := append([]*source.Node{root}, resources...)
	if keys := present(parts, codeKeys); keys != "" {
		root.Warnf("not carried over, since RunPod's API takes no code and each image must hold its own: %s", keys)
	}
	if keys := present(parts, outputKeys); keys != "" {
		root.Warnf("not carried over, since they are Flash's outputs and Drover makes endpoints of its own: %s", keys)
	}
	root.DropUnseen()
}

// present accounts for these keys in each of parts, and lists those that hold anything.
func present(parts []*source.Node, keys []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		empty := true
		for _, part := range parts {
			n := part.At(key)
			n.Skip()
			empty = empty && n.Empty()
		}
		return empty
	}), ", ")
}

// convertEnv sets a resource's own variables, and those that Flash's workers expect.
func convertEnv(d *draft.Draft, r *draft.Resource, n, mothership *source.Node) {
	env := n.At("env")
	for _, variable := range env.Fields() {
		r.Setenv(variable, variable.Key, variable.Text())
	}
	r.Setenv(n, "FLASH_RESOURCE_NAME", n.Key)
	switch mothership {
	case nil:
	case n:
		r.Setenv(n, "FLASH_IS_MOTHERSHIP", "true")
		for key, name := range map[string]string{"main_file": "FLASH_MAIN_FILE", "app_variable": "FLASH_APP_VARIABLE"} {
			if field := n.At(key); !field.Empty() {
				r.Setenv(field, name, field.Text())
			}
		}
	default:
		r.DependsOn = []string{d.Name(mothership.Key)}
		r.SetSubstituted("FLASH_MOTHERSHIP_ID", "${resources."+r.DependsOn[0]+".outputs.id}")
	}
	if calls := n.At("makes_remote_calls"); calls.Bool() && !env.At("RUNPOD_API_KEY").Given() {
		calls.Lost("to let workers call other endpoints, add RUNPOD_API_KEY to the resource's secrets")
	}
}
