package compose

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/operator/importer/internal/source"
	"github.com/drover-fleet/drover/pkg/manifest"
)

const oneNetwork = "all containers of an app share one network, where they go by their resources' names"

// reasons say why the settings that are most often left are not carried over.
var reasons = map[string]string{
	"container_name": "Drover names containers, and others reach this one by its resource's name",
	"expose":         "the app's containers reach all of each other's ports",
	"external":       "Drover makes an empty volume of its own; copy the data into it, or mount its path",
	"hostname":       oneNetwork,
	"links":          oneNetwork,
	"logging":        "Drover keeps bounded logs of its own",
	"network_mode":   oneNetwork,
	"networks":       oneNetwork,
	"reservations":   "an instance reserves as much as its limits",
}

// sections are the mappings of which a part may have been carried over.
var sections = strings.Fields("deploy healthcheck limits placement resources restart_policy update_config")

// dropRest names what is still set in a part of the project, which the file has at n.
func dropRest[T any](n *source.Node, part T) {
	data, err := json.Marshal(part)
	if err != nil {
		n.Refusef("holds a number that is out of range")
		return
	}
	var drop func(at, rest *source.Node)
	drop = func(at, rest *source.Node) {
		for _, field := range rest.Fields() {
			switch here := at.Peek(field.Key); {
			case field.Shape != source.Mapping:
				if !field.Empty() {
					here.Lost(reasons[field.Key])
				}
			case at.Key == "volumes" || slices.Contains(sections, field.Key):
				drop(here, field)
			case len(field.Fields()) > 0: // The names of networks and labels say much with no value.
				here.Lost(reasons[field.Key])
			}
		}
	}
	rest := source.Read(manifest.File{Data: data})
	if rest.Refused() {
		n.Lost("some of its settings")
	}
	drop(n, rest.Root)
}
