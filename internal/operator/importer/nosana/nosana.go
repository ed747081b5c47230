// Package nosana imports a Nosana job definition, as containers.
package nosana

import (
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/operator/importer/internal/draft"
	"github.com/drover-fleet/drover/internal/operator/importer/internal/source"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// Recognize reports whether root is a job definition.
func Recognize(root *source.Node) bool { return root.Peek("ops").Given() }

// A job is a definition that is being converted.
type job struct {
	*draft.Draft
	global *source.Node
	// ops holds every op by its id, and runs those that run a container, in order.
	ops  map[string]*op
	runs []*op
	// mounted holds the volumes that containers use.
	mounted map[string]bool
}

type op struct {
	// Resource is nil for an op that makes a volume.
	*draft.Resource
	id   string
	node *source.Node
	// serves is set for an op that others need while it runs, though it may expose no port.
	serves bool
}

// Convert adds a resource to d for each op that runs a container.
func Convert(d *draft.Draft, root *source.Node) {
	j := &job{Draft: d, global: root.At("global"), ops: map[string]*op{}, mounted: map[string]bool{}}
	if kind := root.At("type"); kind.Given() && kind.Text() != "container" {
		kind.Refusef("%.80q cannot be imported; want container", kind.Text())
	}
	if version := root.At("version"); version.Given() && version.Text() != "0.1" {
		version.Warnf("read as version 0.1, the only one known")
	}
	dropMarket(root)

	ops := root.At("ops")
	volumes := j.list(ops)
	for _, o := range j.runs {
		if !j.Full() {
			j.convertRun(o)
		}
	}
	if j.Full() {
		return
	}
	j.order()
	for _, o := range j.runs {
		j.convertLifetime(o)
	}
	for _, n := range volumes {
		if !j.mounted[j.text(n.At("args").At("name"))] {
			n.Lost("no container uses this volume")
		}
	}
	// A definition has no name, and is best known by what it serves.
	if len(j.runs) > 0 {
		d.App = j.runs[max(slices.IndexFunc(j.runs, func(o *op) bool { return o.Kind != manifest.Job }), 0)].Name
	}
	j.warnOfSharedGPU()
	d.OneMachine(ops)
	root.DropUnseen()
}

// warnOfSharedGPU names each op that would have used a GPU together with a service.
func (j *job) warnOfSharedGPU() {
	first := slices.IndexFunc(j.runs, func(o *op) bool { return o.GPUs > 0 && o.Kind != manifest.Job })
	for i, o := range j.runs {
		if first >= 0 && i > first && o.GPUs > 0 {
			o.node.Warnf("gets a GPU of its own, and does not share that of %s", j.runs[first].Name)
		}
	}
}

// dropMarket names what is addressed to Nosana's market and not to a container.
func dropMarket(root *source.Node) {
	meta := root.At("meta")
	meta.At("trigger").Drop("it says how the job was posted")
	for _, key := range []string{"system_requirements", "system_resources"} {
		var needs []string
		for _, need := range meta.At(key).Fields() {
			needs = append(needs, quote(need.Key))
		}
		meta.At(key).Drop("to meet " + strings.Join(needs, " and ") + ", label the hosts that do and choose them with hosts")
	}
	root.At("logistics").Drop("Drover fetches no confidential definition and sends no results; import the definition itself")
}

// list finds the ops that run a container, and returns those that make a volume.
func (j *job) list(ops *source.Node) (volumes []*source.Node) {
	var ids []string
	for _, n := range ops.Items() {
		o := &op{id: n.At("id").Text(), node: n}
		switch kind := n.At("type"); {
		case o.id == "":
			n.Refusef("an op needs an id")
		case j.ops[o.id] != nil:
			n.Refusef("another op has the id %s", quote(o.id))
		case kind.Text() == "container/run":
			j.runs, ids = append(j.runs, o), append(ids, o.id)
		case kind.Text() == "container/create-volume":
			n.At("execution").Skip() // A volume is there for whatever mounts it.
			volumes = append(volumes, n)
		default:
			n.Refusef("an op of type %.80q cannot be imported; want container/run or container/create-volume", kind.Text())
		}
		j.ops[o.id] = o
	}
	if len(j.runs) == 0 {
		ops.Refusef("has no container/run op, so there is nothing to run")
	}
	if !j.Expect(ops, ids) {
		ops.Skip()
		j.runs = nil
	}
	for _, o := range j.runs {
		o.Resource = j.Add(o.node, o.id)
	}
	return volumes
}
