package proctree

import "slices"

// hookTargets returns who gets a hook's signal. It goes past a wrapper that does not
// handle it, which would die of it and leave the worker none the wiser.
func (t Tree) hookTargets(signal Signal) (targets []Process) {
	// A process is expected to take the signal unless it is some program's helper.
	var visit func(p Process, expected bool)
	visit = func(p Process, expected bool) {
		children, handles, line := t.children(p), p.handles(signal), t.isLine(p)
		if t.Fragile && p.IsShell() && p.mayForward(signal) && slices.ContainsFunc(children, func(c Process) bool { return c.handles(signal) }) {
			handles = false // The signal would end its wait, and most such scripts then exit.
		}
		bare := line && !t.Fragile || len(children) == 0 && !p.IsShell() && !p.Piped
		if handles || expected && bare {
			targets = append(targets, p)
		}
		if !handles || line && !p.mayForward(signal) {
			for _, child := range children {
				visit(child, expected && (p.IsShell() || IsInit(p.Name)))
			}
		}
	}
	first, alive := t.first()
	if alive {
		visit(first, true)
	}
	// A shell can reach a daemon by its pid file.
	if !slices.ContainsFunc(targets, func(p Process) bool { return p.mayKill(signal) }) {
		for _, root := range t.roots() {
			if !root.First {
				visit(root, false)
			}
		}
	}
	return targets
}
