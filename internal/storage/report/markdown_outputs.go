package report

import (
	"maps"
	"slices"
)

// writeOutputs lists what the app's endpoints and servers gave, and the bundles
// that its scripts ran from.
func (r *Report) writeOutputs(p *page) {
	var rows []string
	for _, i := range r.FinalInventory {
		if i.RetiredBy != "" {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(i.Outputs)) {
			rows = append(rows, row(code(i.Resource), code(key), code(i.Outputs[key])))
		}
	}
	for _, b := range r.Bundles() {
		rows = append(rows, row(code(b.Resource), "_bundle_", code("sha256:"+b.SHA256)))
	}
	if len(rows) > 0 {
		p.heading("Outputs")
		list(p, outputsBudget, table("Resource", "Output", "Value"), "output", rows, func(row string) string { return row })
	}
}

// A Bundle is the frozen scripts and variables of a script resource.
type Bundle struct{ Resource, SHA256 string }

// Bundles returns those that the release ran, in that order, and then those that
// it left in place.
func (r *Report) Bundles() (bundles []Bundle) {
	add := func(b Bundle) {
		if b.SHA256 != "" && !slices.Contains(bundles, b) {
			bundles = append(bundles, b)
		}
	}
	for _, a := range r.Actions {
		add(Bundle{a.Details.Resource, a.Details.Bundle})
	}
	for _, i := range r.FinalInventory {
		if i.RetiredBy == "" {
			add(Bundle{i.Resource, i.Bundle})
		}
	}
	return bundles
}
