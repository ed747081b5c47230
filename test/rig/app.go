package rig

import (
	"fmt"
	"slices"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/pkg/events"
)

// Web is the manifest of app shop, which has a puppet named web on each host.
var Web = "app: shop\nvars: {tag: v1}\nversion: ${var.tag}\n" + Service("web")

// Service returns an overlay that adds a puppet of this name on each host.
func Service(name string) string {
	return `resources:
  ` + name + `:
    command: [puppet, serve, "${var.tag}"]
    replicas: each
    ports: {http: {checks: [{http: {path: /health}}]}}
`
}

// An App is a manifest that has a variable named tag.
type App struct {
	fleet *Fleet
	files []string
}

// App writes a manifest and its overlays to files.
func (f *Fleet) App(layers ...string) App {
	f.t.Helper()
	app := App{fleet: f}
	for _, layer := range layers {
		f.manifests++
		name := fmt.Sprintf("manifest-%d.yaml", f.manifests)
		f.Write(name, layer)
		app.files = append(app.files, "-f", name)
	}
	return app
}

// Start starts a command that reads the manifest, with --json.
func (a App) Start(command, tag string, flags ...string) *Process {
	a.fleet.t.Helper()
	return a.fleet.Start(slices.Concat([]string{command, "--json", "--var", "tag=" + tag}, a.files, flags)...)
}

// Apply releases the tag, and expects `apply` to exit with code.
func (a App) Apply(code int, tag string, flags ...string) report.Report {
	a.fleet.t.Helper()
	return JSON[report.Report](a.Start("apply", tag, flags...).Exits(code))
}

// Begin begins a release of the tag, and returns its id.
func (a App) Begin(tag string, flags ...string) string {
	a.fleet.t.Helper()
	return JSON[struct{ Release string }](a.Start("apply", tag, append(flags, "--detach")...).Exits(0)).Release
}

// Report runs a command that prints a report, such as `wait` or `rollback`, and
// expects it to exit with code.
func (f *Fleet) Report(code int, args ...string) report.Report {
	f.t.Helper()
	return JSON[report.Report](f.Run(code, append(args, "--json")...))
}

// Status returns what `drover status` shows.
func (f *Fleet) Status() client.Status {
	f.t.Helper()
	return JSON[client.Status](f.Run(0, "status", "--json"))
}

// Releases returns what `drover releases` shows.
func (f *Fleet) Releases() []client.Release {
	f.t.Helper()
	return JSON[[]client.Release](f.Run(0, "releases", "--json"))
}

// AwaitStatus waits for a status that done accepts, and returns it.
func (f *Fleet) AwaitStatus(what string, done func(client.Status) bool) (status client.Status) {
	f.t.Helper()
	Await(f.t, what, func() bool {
		status = f.Status()
		return done(status)
	})
	return status
}

// AwaitHost waits until the planner holds a host to be in this state.
func (f *Fleet) AwaitHost(name string, state events.HostState) {
	f.t.Helper()
	f.AwaitStatus(fmt.Sprintf("host %s to be %s", name, state), func(status client.Status) bool {
		return slices.ContainsFunc(status.Hosts, func(h client.Host) bool { return h.Name == name && h.State == state })
	})
}
