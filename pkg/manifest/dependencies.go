package manifest

import (
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/plain"
)

// DependencyOrder returns the names of resources, each after those that it
// depends on and otherwise by name. Dependencies that are not in the map are
// ignored. Resources that a cycle holds up come last, by name.
func DependencyOrder(resources map[string]Resource) []string {
	waiting := make(map[string]int, len(resources))
	dependents := make(map[string][]string)
	var ready []string // sorted
	for name, r := range byKey(resources) {
		for _, dependency := range r.DependsOn {
			if _, ok := resources[dependency]; ok {
				waiting[name]++
				dependents[dependency] = append(dependents[dependency], name)
			}
		}
		if waiting[name] == 0 {
			ready = append(ready, name)
		}
	}

	order := make([]string, 0, len(resources))
	for len(ready) > 0 {
		next := ready[0]
		order, ready = append(order, next), ready[1:]
		for _, name := range dependents[next] {
			if waiting[name]--; waiting[name] == 0 {
				delete(waiting, name)
				i, _ := slices.BinarySearch(ready, name)
				ready = slices.Insert(ready, i, name)
			}
		}
	}
	return append(order, slices.Sorted(maps.Keys(waiting))...)
}

// checkDependencies walks depends_on depth first, and faults each entry that
// names no resource or closes a cycle.
func (p *parser) checkDependencies(all *node, resources map[string]Resource) {
	var (
		trail    []string
		position = make(map[string]int) // in trail
		visited  = make(map[string]bool)
		visit    func(name string)
	)
	visit = func(name string) {
		if visited[name] {
			return
		}
		visited[name], position[name], trail = true, len(trail), append(trail, name)
		for i, dependency := range resources[name].DependsOn {
			entry := all.at(name).at("depends_on").items[i]
			if _, ok := resources[dependency]; !ok {
				p.faultf(entry, "no resource is named %s%s", entry, p.suggest(dependency, maps.Keys(resources)))
			} else if start, ok := position[dependency]; ok {
				p.faultf(entry, "makes a cycle: %s", describeCycle(trail[start:]))
			} else {
				visit(dependency)
			}
		}
		delete(position, name)
		trail = trail[:len(trail)-1]
	}
	for name := range byKey(resources) {
		visit(name)
	}
}

// describeCycle returns "a → b → a", leaving out the middle of a long cycle.
func describeCycle(cycle []string) string {
	const shown = 4 // at each end
	if len(cycle) > 2*shown {
		cycle = slices.Concat(cycle[:shown], []string{"…"}, cycle[len(cycle)-shown:])
	}
	var b strings.Builder
	for _, name := range cycle {
		b.WriteString(plain.Clip(name, 80) + " → ")
	}
	return b.String() + plain.Clip(cycle[0], 80)
}
