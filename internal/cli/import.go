package cli

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"

	"github.com/drover-fleet/drover/internal/operator/importer"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// imported is the result of `import`.
type imported struct {
	Format string `json:"format,omitempty"`
	// Manifest is the printed form. A manifest.Manifest would add every default.
	Manifest any             `json:"manifest,omitempty"`
	Warnings manifest.Faults `json:"warnings"`
	Faults   manifest.Faults `json:"faults"`
}

func (p *program) importCommand() *cobra.Command {
	var app string
	command := &cobra.Command{
		Use: "import FILE", Short: "Print a manifest for a Compose file, a Nosana job definition or a Flash manifest",
		Long: `Import tells the format of FILE (or of standard input, for -) from its content,
and prints a valid manifest. Warnings on standard error name whatever is not
carried over. Credentials are not copied: they become secrets that hosts supply.

A file that cannot be imported is refused with the reasons, and exit code 2.`,
		Example: "  drover import compose.yaml > drover.yaml",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return p.importFile(args[0], app) },
	}
	command.Flags().StringVar(&app, "app", "", "the app's `NAME` (default: from the file)")
	return p.withJSON(command)
}

func (p *program) importFile(name, app string) error {
	if err := names.Check("app", app); app != "" && err != nil {
		return badUsage(err)
	}
	file, err := readFile(name, p.stdin)
	if err != nil {
		return badUsage(err)
	}
	dir, err := filepath.Abs(filepath.Dir(name))
	if err != nil {
		return failure(err)
	}
	result := importer.Import(file, importer.Options{App: app, Dir: dir, Files: os.DirFS(dir)})
	for _, warning := range result.Warnings {
		p.warn("warning: " + warning.String())
	}

	view := imported{Format: result.Format, Warnings: result.Warnings, Faults: result.Faults}
	if len(result.Faults) > 0 {
		return errors.Join(show(p, view, func() {}), badUsage(result.Faults))
	}
	if p.json {
		if err := yaml.Load(result.Manifest, &view.Manifest); err != nil {
			return failure(err)
		}
		return show(p, view, nil)
	}
	_, err = p.stdout.Write(result.Manifest)
	return failure(err)
}
